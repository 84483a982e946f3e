// SPDX-License-Identifier: GPL-2.0-only
/* Functions in C whose names are like those that other languages' compilers make. */
void uv__run(void (*work)(void));

void uv__run(void (*work)(void))
{
	work();
	__asm__ volatile("");
}

#define LOOKALIKE(name)          \
	int name(void);          \
	int name(void)           \
	{                        \
		return __LINE__; \
	}

LOOKALIKE(system__start)
LOOKALIKE(_ada_parse)
LOOKALIKE(camlCase)
LOOKALIKE(camlCase__entry)
LOOKALIKE(Device_get_info)
LOOKALIKE(get_Size_zip_info)
LOOKALIKE(read__block_512)
LOOKALIKE(_i_Tree__grow)
LOOKALIKE(PAY__ROLL_)
LOOKALIKE(StrIO_WriteString)
LOOKALIKE(_D3vec)
LOOKALIKE(_QPrint_Page)
