// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/isa.h"

static const struct isa *const isas[] = { &isa_x86_64, &isa_arm64, &isa_i386 };

const struct isa *isa_of_registers(enum register_set set)
{
	for (size_t i = 0; i < G_N_ELEMENTS(isas); i++)
		if (isas[i]->register_set == set)
			return isas[i];
	return NULL;
}

const struct isa *isa_of_machine(u32 elf_machine)
{
	for (size_t i = 0; i < G_N_ELEMENTS(isas); i++)
		if (isas[i]->elf_machine == elf_machine)
			return isas[i];
	return NULL;
}

static bool matches(const struct code *code, u64 addr, const u16 *pattern)
{
	for (; *pattern != IDIOM_END; pattern++, addr++) {
		const u8 *byte = code_at(code, addr, 1);

		if (!byte || (!(*pattern & IDIOM_ANY) && *byte != (u8)*pattern))
			return false;
	}
	return true;
}

const struct idiom *idiom_at(const struct code *code, u64 addr)
{
	const struct idiom *idiom;

	for (idiom = code->isa->idioms; idiom->kind; idiom++)
		for (size_t i = 0; idiom->pattern[i] != IDIOM_END; i++)
			if (idiom->pattern[i] & IDIOM_AT && matches(code, addr - i, idiom->pattern))
				return idiom;
	return idiom;
}
