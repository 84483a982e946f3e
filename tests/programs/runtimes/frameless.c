// SPDX-License-Identifier: GPL-2.0-only
/*
 * frameless early|late|never MS: a JIT whose code uses the frame pointer for data. `outer` calls
 * `light` and `heavy`, which work 1:3, and `heavy` calls back into this file. The names are written
 * before the work, after it, or never. Data lies in the same page as the code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../work.h"

#define TURNS 200000

/* On arm64, local labels that are reached through the GOT would all share one slot. */
#pragma GCC visibility push(hidden)
extern const char code_outer[], code_light[], code_heavy[], code_end[], data_end[];
#pragma GCC visibility pop

/* clang-format off */
__asm__(".section .rodata\n.balign 64\n"
#ifdef __x86_64__
	"code_outer: push %rbp; push %rbx; sub $40, %rsp; mov %rdi, %rbp; mov %rsi, %rbx\n"
	"	call code_light; lea (%rbp,%rbp,2), %rdi; mov %rbx, %rsi; call code_heavy\n"
	"	add $40, %rsp; pop %rbx; pop %rbp; ret\n"
	".balign 64\n"
	"code_light: push %rbp; mov %rdi, %rbp\n"
	"1:	imul %rax, %rax; dec %rbp; jnz 1b\n"
	"	pop %rbp; ret\n"
	".balign 64\n"
	"code_heavy: push %rbp; mov %rdi, %rbp\n"
	"1:	imul %rax, %rax; dec %rbp; jnz 1b\n"
	"	call *%rsi; pop %rbp; ret\n"
#else
	"code_outer: sub sp, sp, #64; stp x19, x29, [sp, #16]; str x30, [sp, #48]\n"
	"	mov x29, x0; mov x19, x1; bl code_light\n"
	"	add x0, x29, x29, lsl #1; mov x1, x19; bl code_heavy\n"
	"	ldp x19, x29, [sp, #16]; ldr x30, [sp, #48]; add sp, sp, #64; ret\n"
	".balign 64\n"
	"code_light: str x29, [sp, #-16]!; mov x29, x0\n"
	"1:	mul x2, x2, x2; subs x29, x29, #1; b.ne 1b\n"
	"	ldr x29, [sp], #16; ret\n"
	".balign 64\n"
	"code_heavy: stp x30, x29, [sp, #-16]!; mov x29, x0\n"
	"1:	mul x2, x2, x2; subs x29, x29, #1; b.ne 1b\n"
	"	blr x1; ldp x30, x29, [sp], #16; ret\n"
#endif
	"code_end: .ascii \"DATAMARK beside the code\"\ndata_end:\n.text");
/* clang-format on */

static KEPT void callback(void)
{
	MULTIPLY(TURNS, 3);
}

static void names_write(const char *path, const char *code)
{
	static const struct {
		const char *name, *start, *end;
	} functions[] = { { "outer", code_outer, code_light },
			  { "light", code_light, code_heavy },
			  { "heavy", code_heavy, code_end } };
	FILE *map = fopen(path, "w");

	for (size_t i = 0; i < COUNT(functions); i++)
		fprintf(map, "%lx %tx %s\n", (uintptr_t)code + (functions[i].start - code_outer),
			functions[i].end - functions[i].start, functions[i].name);
	fclose(map);
}

int main(int argc, char **argv)
{
	char *code = generate(code_outer, data_end - code_outer), path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	puts(path);
	if (!strcmp(argv[1], "early"))
		names_write(path, code);
	FOR_CPU_MS(atol(argv[2]), 4)
		((void (*)(long, void (*)(void)))code)(TURNS, callback);
	if (!strcmp(argv[1], "late"))
		names_write(path, code);
	return 0;
}
