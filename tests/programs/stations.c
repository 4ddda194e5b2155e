// Functions to put made-up samples in. The program is never run.
volatile int sink;

static inline __attribute__((always_inline)) void tucked_in(void)
{
	sink += 7;
	sink *= 3;
}

#define STATION(name)                             \
	__attribute__((noinline)) void name(void) \
	{                                         \
		sink += __LINE__;                 \
		sink ^= 1;                        \
	}

STATION(alder)
STATION(birch)
STATION(cedar)
STATION(damson)
STATION(elm)
STATION(fig_with_a_rather_long_name)

void holder(void)
{
	tucked_in();
}

int main(void)
{
	return sink + sink;
}
