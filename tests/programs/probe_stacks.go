// Goroutines whose stacks grow and which change threads, inside a function that is being timed.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 1 {
		time.Sleep(2 * time.Millisecond)
		return 1
	}
	return descend(depth-1) + room[depth%64]/depth
}

func main() {
	var group sync.WaitGroup
	depths := make([]int, 4)
	for i := range depths {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			depths[i] = descend(100)
		}(i)
	}
	group.Wait()
	fmt.Println(depths)
}
