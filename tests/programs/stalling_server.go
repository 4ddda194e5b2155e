// Goroutines that serve 100 requests on shared threads. Every request grows its stack, and one
// panics. Requests 7 and 57 compute, sleep while others run, and compute again.
// Prints "ID 0 NANOSECONDS" for every request, as timed around its call.
package main

import (
	"fmt"
	"sync"
	"time"
)

var sink int

//go:noinline
func spin(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for i := 0; i < 10000; i++ {
			sink += i
		}
	}
}

//go:noinline
func grow(depth int) int {
	var room [32]int
	room[depth%32] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[depth%32]
}

//go:noinline
func stall() {
	spin(50 * time.Millisecond)
	time.Sleep(100 * time.Millisecond)
	spin(50 * time.Millisecond)
}

//go:noinline
func answerQuickly() {
	spin(2 * time.Millisecond)
}

//go:noinline
func handle(id int) int {
	defer func() { recover() }()
	size := grow(100)
	if id == 20 {
		panic(id)
	}
	if id%50 == 7 {
		stall()
	} else {
		answerQuickly()
	}
	return size
}

func main() {
	var group sync.WaitGroup
	for first := 0; first < 100; first += 25 {
		group.Add(1)
		go func(first int) {
			defer group.Done()
			for id := first; id < first+25; id++ {
				start := time.Now()
				handle(id)
				fmt.Println(id, 0, time.Since(start).Nanoseconds())
				time.Sleep(5 * time.Millisecond)
			}
		}(first)
	}
	group.Wait()
}
