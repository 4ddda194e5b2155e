// Megabytes of debug information, and a few milliseconds of work when the program starts.
#include <regex>
#include <string>

__attribute__((constructor)) static void match_words()
{
	std::regex word("[a-z]+[0-9]");
	for (int i = 0; i < 1000; i++)
		std::regex_search(std::string(30, 'a'), word);
}
