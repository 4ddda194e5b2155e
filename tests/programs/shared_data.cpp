// Variables of many shapes. It prints the address of each part that has a name to expect.
#include <array>
#include <atomic>
#include <cstdio>
#include <pthread.h>

struct empty {
};
struct base : empty {
	long inherited;
};
struct queue : base {
	pthread_mutex_t lock;
	std::atomic<long> head;
	union {
		int as_int;
		char as_bytes[4];
	};
	unsigned low : 8, high : 8;
	std::array<short, 4> slots;
};

namespace shop
{
queue queues[3];
}
int grid[4][8] = { { 1 } };
static char zeroed[1 << 20];

#define SHOW(place) printf("%p %s\n", (void *)&place, #place)

int main()
{
	static long calls;

	SHOW(shop::queues[0].inherited);
	SHOW(shop::queues[1].lock);
	SHOW(shop::queues[2].head);
	SHOW(shop::queues[2].as_int);
	SHOW(shop::queues[1].slots[3]);
	SHOW(grid[2][5]);
	SHOW(zeroed[900000]);
	printf("%p shop::queues[0].high\n", (char *)&shop::queues[0].as_int + 5);
	printf("%p main::calls+0x4\n", (char *)&calls + 4);
	printf("%p main\n", (void *)main);
}
