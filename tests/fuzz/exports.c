// SPDX-License-Identifier: GPL-2.0-only
/* A binary that a process maps, as the collector searches it for a runtime. */
#include "fuzz.h"
#include "runtime/exports.h"
#include "runtime/live_runtime.h"
#include "runtime/runtime.h"

void fuzz_exports(struct cursor input)
{
	static const char *const paths[] = { "/python3.12", "/libjvm.so" };
	struct elf_input file = { -1, input };
	g_auto(ElfHeaders) headers;
	Elf64_Sym symbol;

	if (!elf_headers_init(&headers, file))
		return;
	if (elf_export_find(file, &headers, "_Z5outerIiET_S0_", &symbol))
		g_assert(symbol.st_shndx != SHN_UNDEF);
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		const struct live_runtime_ops *live = runtimes[id]->live;

		for (size_t i = 0; live && i < G_N_ELEMENTS(paths); i++) {
			void *image = live->image_new(paths[i], file, &headers);

			g_clear_pointer(&image, live->image_free);
		}
	}
}
