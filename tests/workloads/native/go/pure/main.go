// Spends its time in each of the ways in which Go leaves a goroutine's stack.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

func mix(value uint64) uint64 {
	return (value*31 + 7) % 1000003
}

//go:noinline
func compute() {
	for i := 0; i < 200000; i++ {
		sink = mix(sink)
	}
}

//go:noinline
func callers() {
	var addresses [32]uintptr
	for i := 0; i < 2000; i++ {
		runtime.Callers(0, addresses[:])
	}
}

//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	sink++
}

// Each new goroutine outgrows its stack several times.
//
//go:noinline
func grow() {
	done := make(chan bool)
	for i := 0; i < 100; i++ {
		go func() {
			descend(600)
			done <- true
		}()
		<-done
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		os.Exit(1)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	debug.SetGCPercent(-1)
	work := map[string]func(){"compute": compute, "callers": callers, "clock": clock, "grow": grow}
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for _, name := range os.Args[2:] {
		for end := cpuSeconds() + seconds; cpuSeconds() < end; {
			work[name]()
		}
	}
}
