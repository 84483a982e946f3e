// SPDX-License-Identifier: GPL-2.0-only
// Work for the compiler.
#include <regex>

bool is_address(const std::string &text)
{
	return std::regex_match(text, std::regex("\\w+@\\w+"));
}
