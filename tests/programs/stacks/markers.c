// SPDX-License-Identifier: GPL-2.0-only
/*
 * markers CASE MS: works or waits with a marker all over its stack and in its data registers,
 * the frame pointer and a system call's first argument among them.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "../work.h"

/* Its upper bits are clear, so that it could pass for an address. */
#define MARKER 0x5ec2e75ec2e8ULL
#define SPINS 300000
#ifndef WORDS
#define WORDS 100
#endif

static long ms;

#ifdef __x86_64__
#define FOR_REGISTERS(what)                                                                     \
	what(rbx) what(rbp) what(rdx) what(rsi) what(rdi) what(r8) what(r9) what(r10) what(r12) \
		what(r15)
#define LOAD(reg) "mov %[marker], %%" #reg ";"
#define SPIN "1: dec %[left]; jnz 1b"
#define CALL "mov %[number], %%eax; syscall"
#define CALL_CLOBBERS "rax", "rcx", "r11"
#else
#define FOR_REGISTERS(what) \
	what(x0) what(x1) what(x2) what(x3) what(x9) what(x19) what(x20) what(x28) what(x29)
#define LOAD(reg) "mov " #reg ", %[marker];"
#define SPIN "1: subs %[left], %[left], 1; b.ne 1b"
#define CALL "mov x8, %[number]; svc 0"
#define CALL_CLOBBERS "x8"
#endif
#define NAME(reg) #reg,

static KEPT void spin(void)
{
	long left = SPINS;

	__asm__ volatile(FOR_REGISTERS(LOAD) SPIN
			 : [left] "+&r"(left)
			 : [marker] "r"(MARKER)
			 : FOR_REGISTERS(NAME) "cc");
}

/* Leaves the CPU inside a system call, for a thread that is ready to run. */
static KEPT void yield(void)
{
	__asm__ volatile(FOR_REGISTERS(LOAD) CALL
			 :
			 : [marker] "r"(MARKER), [number] "i"(SYS_sched_yield)
			 : FOR_REGISTERS(NAME) CALL_CLOBBERS, "memory");
}

static KEPT void below_markers(void (*function)(void))
{
	volatile uint64_t words[WORDS];

	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = MARKER;
	function();
	BARRIER();
}

static KEPT void working(void)
{
	FOR_CPU_MS(ms, 1)
		below_markers(spin);
}

static KEPT void handler(int signal)
{
	FOR_CPU_MS(4, 1)
		below_markers(spin);
}

/* The kernel saves the registers on the stack. */
static KEPT void signalled(void)
{
	signal(SIGVTALRM, handler);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 0, 10000 }, { 0, 10000 } }, NULL);
	working();
	BARRIER();
}

static KEPT void nap(void)
{
	usleep(1000);
	BARRIER();
}

static KEPT void *take_turns(void *unused)
{
	for (long i = 0; i < ms / 4; i++) {
		below_markers(spin);
		below_markers(yield);
		below_markers(nap);
	}
	return NULL;
}

static KEPT void waiting(void)
{
	pthread_t threads[3];

	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_create(&threads[i], NULL, take_turns, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
}

static KEPT void doze(void)
{
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, MARKER, MARKER);
	BARRIER();
}

static KEPT void asleep(void)
{
	below_markers(doze);
	BARRIER();
}

int main(int argc, char **argv)
{
	static const struct choice cases[] = {
		{ NAMED(working) }, { NAMED(signalled) }, { NAMED(waiting) }, { NAMED(asleep) }, {},
	};

	ms = atol(argv[2]);
	choose(cases, argv[1])->run();
	return 0;
}
