// SPDX-License-Identifier: GPL-2.0-only
/* costly DEPTH MS: works below so many frames whose rule is a long expression. For x86-64. */
#include <stdlib.h>

#include "../work.h"

void descend(long depth, void (*function)(void));

/* The CFA is rsp + 16, to which 0 is added 60 times. */
__asm__(".text; .type descend, @function; descend: .cfi_startproc;"
	"sub $8, %rsp; .cfi_escape 0x0f, 122, 0x77, 16; .rept 60; .cfi_escape 0x30, 0x22; .endr;"
	"dec %rdi; jz 1f; call descend; jmp 2f; 1: call *%rsi;"
	"2: add $8, %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc; .size descend, . - descend");

static long ms;

static KEPT void work(void)
{
	WORK(ms);
}

int main(int argc, char **argv)
{
	ms = atol(argv[2]);
	descend(atol(argv[1]), work);
	return 0;
}
