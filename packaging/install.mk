# SPDX-License-Identifier: GPL-2.0-only
# The rules of make install, make uninstall and make deb.

# blip finds lib/blip beside its bin directory, and blip-load src beside sbin: all move together.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define BLIP_VERSION "\(.*\)"/\1/p' user/base/types.h)
ROOT = $(DESTDIR)$(PREFIX)
MODULE_SOURCE = src/blip-$(VERSION)

# SOURCE:TARGET, below PREFIX.
PROGRAMS = $(BUILD)/blip:bin/blip scripts/blip-load:sbin/blip-load
DATA = $(BUILD)/libblip-itt.so:lib/blip/libblip-itt.so \
	$(BUILD)/blip.1:share/man/man1/blip.1 \
	packaging/completion.bash:share/bash-completion/completions/blip \
	packaging/completion.zsh:share/zsh/$(ZSH_FUNCTIONS)/_blip \
	$(foreach file,$(wildcard include/blip/*),$(file):$(file)) \
	$(foreach file,README.md CHANGELOG.md $(wildcard docs/*.md docs/runtimes/*.md docs/images/*),$(file):share/doc/blip/$(file)) \
	$(foreach file,include/blip/abi.h $(shell find kmod -name '*.[ch]' -o -name Kbuild), \
		$(file):$(MODULE_SOURCE)/$(file))
TEMPLATES = packaging/blip.pc.in:share/pkgconfig/blip.pc \
	packaging/dkms.conf.in:$(MODULE_SOURCE)/dkms.conf
ZSH_FUNCTIONS ?= site-functions
OWN_DIRECTORIES = include/blip lib/blip share/doc/blip $(MODULE_SOURCE)

.PHONY: install uninstall deb

$(BUILD)/blip.1: $(BUILD)/blip packaging/blip.1.in packaging/manual
	packaging/manual $(BUILD)/blip >$@.new && mv $@.new $@

install: user $(BUILD)/blip.1
	@set -e; for pair in $(PROGRAMS); do install -D "$${pair%:*}" "$(ROOT)/$${pair#*:}"; done
	@set -e; for pair in $(DATA) $(TEMPLATES); do \
		install -D -m 644 "$${pair%:*}" "$(ROOT)/$${pair#*:}"; done
	@set -e; for pair in $(TEMPLATES); do \
		sed -i 's|@VERSION@|$(VERSION)|; s|@PREFIX@|$(PREFIX)|' "$(ROOT)/$${pair#*:}"; done
	@echo "blip $(VERSION) is installed in $(ROOT). 'sudo blip-load' loads its module."

uninstall:
	@for pair in $(PROGRAMS) $(DATA) $(TEMPLATES); do $(RM) "$(ROOT)/$${pair#*:}"; done
	@for directory in $(OWN_DIRECTORIES); do test ! -d "$(ROOT)/$$directory" || \
		find "$(ROOT)/$$directory" -type d -empty -delete; done

deb:
	@scripts/deps deb
	@packaging/build-deb $(BUILD) $(VERSION)
