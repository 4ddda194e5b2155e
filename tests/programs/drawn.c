// Never run: the tests of the flame page make up samples at its instructions.
#define NOINLINE __attribute__((noipa))

static inline __attribute__((always_inline)) long mix(long value)
{
	return value * value ^ value >> 7;
}

NOINLINE long scan(long count)
{
	long sum = 1;
	while (count--) // </script><img src=x onerror=alert(1)> & {{script}}
		sum += mix(sum);
	return sum;
}

NOINLINE long cold(long count)
{
	return count * 37; // Too light to be shown.
}

NOINLINE long walk(long depth)
{
	if (!depth)
		return scan(9) + 1;
	return walk(depth - 1) * 3;
}

NOINLINE long parse(long size)
{
	long tokens = scan(size);
	return tokens + walk(size);
}

// The tests rename this in the symbol table.
NOINLINE long hostile(long size)
{
	return size * 11 + 3;
}

NOINLINE long emit(long size)
{
	return scan(size) + hostile(size);
}

int main(int argc, char **argv)
{
	long result = parse(argc);
	result += emit(argc);
	return (int)(result + cold(argc));
}
