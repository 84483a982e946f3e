// SPDX-License-Identifier: GPL-2.0-only
// usage: go_work MODE MILLISECONDS. Does one kind of work for that much CPU time.
package main

import (
	"os"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64

var modes = map[string]func(){
	"shares":  shares,
	"system":  system,
	"clock":   clock,
	"signals": signals,
	"grow":    grow,
	"collect": collect,
	"yield":   yield,
	"deep":    func() { deep(1500) },
	"faults":  faults,
	"names":   names,
}

// It is inlined.
func step(x uint64) uint64 {
	return x*6364136223846793005 + x>>7 // the line of step
}

//go:noinline
func spin[T int | int32](rounds T) {
	x := sink
	for ; rounds > 0; rounds-- {
		x = step(step(x)) // the line of spin
	}
	sink = x
}

//go:noinline
func light() { spin(100000) }

//go:noinline
func heavy() { spin(int32(300000)) }

//go:noinline
func shares() {
	light()
	heavy()
}

var text = make([]byte, 4096)

//go:noinline
func system() {
	for i := 0; i < 200; i++ {
		runtime.Stack(text, false)
	}
}

//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

// The runtime's handler looks at the signal, and finds nothing to do.
//
//go:noinline
func signals() {
	pid, tid := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 200; i++ {
		syscall.Tgkill(pid, tid, syscall.SIGURG)
	}
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	sink++
}

//go:noinline
func grow() {
	done := make(chan bool)
	go func() {
		descend(400)
		done <- true
	}()
	<-done
}

type node struct{ next *node }

var nodes *node

//go:noinline
func collect() {
	nodes = nil
	for i := 0; i < 100000; i++ {
		nodes = &node{nodes}
	}
	runtime.GC()
}

//go:noinline
func yield() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func deep(depth int) {
	var room [16]uint64
	room[depth%16] = sink
	if depth > 0 {
		deep(depth - 1)
	} else {
		heavy()
	}
	sink += room[sink%16]
}

//go:noinline
func follow(from *node) *node { return from.next }

//go:noinline
func faults() {
	defer func() {
		light()
		recover()
	}()
	nodes = follow(nil)
}

// Prints what the runtime says of addresses all over the code: the innermost function, its file and
// line, and where the function that holds it starts.
func names() {
	for pc := reflect.ValueOf(names).Pointer(); runtime.FuncForPC(pc) != nil; pc -= 172 {
		inner := runtime.FuncForPC(pc)
		if file, line := inner.FileLine(pc); line > 0 {
			println(pc, "|", inner.Name(), "|", file, "|", line, "|", inner.Entry())
		}
	}
	os.Exit(0)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	limit, _ := strconv.Atoi(os.Args[2])
	os.Stdout.WriteString("ready\n")
	for cpuTime() < time.Duration(limit)*time.Millisecond {
		modes[os.Args[1]]()
	}
}
