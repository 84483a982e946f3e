# SPDX-License-Identifier: GPL-2.0-only
# make -j -f compile.mk COUNT=N: compiles a small file N times, each in three short processes.
SOURCE := $(dir $(lastword $(MAKEFILE_LIST)))threads.c
JOBS := $(addprefix job-,$(shell seq $(COUNT)))

all: $(JOBS)

$(JOBS):
	@gcc -O2 -pipe -c "$(SOURCE)" -o /dev/null
