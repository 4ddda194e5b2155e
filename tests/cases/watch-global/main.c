// Targets for hardware breakpoints. The global balance is written 30 times by deposit and
// 12 times by withdraw; func1 to func5 are each called 10 times.

volatile long balance = 1000; // Not in .bss, where the kernel's zeroing would be a 43rd write.

__attribute__((noinline)) void deposit(void)
{
	balance += 10;
}

__attribute__((noinline)) void withdraw(void)
{
	balance -= 25;
}

// Distinct bodies, so that the calls are neither dropped nor merged.
__attribute__((noinline)) void func1(void)
{
	asm volatile("# 1");
}
__attribute__((noinline)) void func2(void)
{
	asm volatile("# 2");
}
__attribute__((noinline)) void func3(void)
{
	asm volatile("# 3");
}
__attribute__((noinline)) void func4(void)
{
	asm volatile("# 4");
}
__attribute__((noinline)) void func5(void)
{
	asm volatile("# 5");
}

int main(void)
{
	for (int i = 0; i < 30; i++)
		deposit();
	for (int i = 0; i < 12; i++)
		withdraw();
	for (int i = 0; i < 10; i++) {
		func1();
		func2();
		func3();
		func4();
		func5();
	}
	return 0;
}
