// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/isa_list.h"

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
