#include "busy.h"

void in_library(void)
{
	BUSY();
}

int next_number(int number)
{
	return number + 1;
}
