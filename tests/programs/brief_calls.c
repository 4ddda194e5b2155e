// Calls a function that takes far less time than a probe on it.
__attribute__((noipa)) int brief(int number)
{
	volatile char room[256];

	room[0] = (char)number;
	return room[0];
}

int main(void)
{
	for (int i = 0; i < 10000; i++)
		brief(i);
	return 0;
}
