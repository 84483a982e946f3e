/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

void msleep(unsigned int ms);
