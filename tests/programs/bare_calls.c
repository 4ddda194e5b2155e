// Code that needs no library, to be built for another architecture or as a stand-in vmlinux.
void _text(void)
{
}

__attribute__((noinline)) long square(long x)
{
	return x * x;
}

long sum_of_squares(long count)
{
	long sum = 0;
	for (long i = 0; i < count; i++)
		sum += square(i);
	return sum;
}
