// C++ functions to probe by the names a report shows. Each has its own call count:
// Cart::add(int) 30, Cart::add(double) 12, total<int> 7, total<double> 3, checkout 5.

namespace shop
{

struct Cart {
	double sum = 0;
	void add(int cents);
	void add(double euros);
};

__attribute__((noinline)) void Cart::add(int cents)
{
	sum += cents;
}

__attribute__((noinline)) void Cart::add(double euros)
{
	sum += euros * 100;
}

template <typename T> __attribute__((noinline)) T total(const Cart &cart)
{
	asm volatile("" : : "r"(&cart)); // Keeps the calls and the signature.
	return static_cast<T>(cart.sum);
}

__attribute__((noinline)) void checkout(Cart &cart)
{
	asm volatile("");
	cart.sum = 0;
}

} // namespace shop

int main()
{
	shop::Cart cart;
	for (int i = 0; i < 30; i++)
		cart.add(i);
	for (int i = 0; i < 12; i++)
		cart.add(0.5);
	for (int i = 0; i < 7; i++)
		cart.sum += shop::total<int>(cart);
	for (int i = 0; i < 3; i++)
		cart.sum += shop::total<double>(cart);
	for (int i = 0; i < 5; i++)
		shop::checkout(cart);
	return 0;
}
