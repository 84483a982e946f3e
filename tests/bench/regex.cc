// SPDX-License-Identifier: GPL-2.0-only
/* Work for the compiler. */
#include <regex>
#include <string>

std::string mask(const std::string &text, const std::string &pattern)
{
	return std::regex_replace(text, std::regex(pattern), "*");
}
