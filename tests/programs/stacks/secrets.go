// SPDX-License-Identifier: GPL-2.0-only
// Works in goroutines whose neighbours are blocked with a secret in their frames.
package main

var sink byte
var never chan bool

//go:noinline
func keep(ready chan bool) {
	var secret [64]byte
	for i := range secret {
		secret[i] = "s3cr3t!"[i%7]
	}
	ready <- true
	<-never
	sink = secret[sink]
}

//go:noinline
func work(start, done chan bool) {
	<-start
	for i := 0; i < 3000000; i++ {
		sink += byte(i)
	}
	done <- true
}

func main() {
	start, done := make(chan bool), make(chan bool)
	for i := 0; i < 16; i++ {
		go work(start, done)
		go keep(done)
		<-done
	}
	for i := 0; i < 16; i++ {
		start <- true
		<-done
	}
}
