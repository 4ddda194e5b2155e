// Two ways to one C function that are equally deep, though their frames differ: wide then narrow,
// or narrow then wide. Without an argument only one is taken.
package main

/*
#define SPIN asm volatile("mov $2000000, %%ebp; 1: dec %%ebp; jnz 1b" ::: "rbp")
__attribute__((noipa)) void spin_odd(void) { SPIN; }
__attribute__((noipa)) void spin_even(void) { SPIN; }
void spin(int odd) { odd ? spin_odd() : spin_even(); asm(""); }
*/
import "C"

import "os"

//go:noinline
func keep(room []int) {}

//go:noinline
func oddInner() { var room [8]int; keep(room[:]); C.spin(1) }

//go:noinline
func odd() { var room [32]int; keep(room[:]); oddInner() }

//go:noinline
func evenInner() { var room [32]int; keep(room[:]); C.spin(0) }

//go:noinline
func even() { var room [8]int; keep(room[:]); evenInner() }

func main() {
	for {
		odd()
		if len(os.Args) > 1 {
			even()
		}
	}
}
