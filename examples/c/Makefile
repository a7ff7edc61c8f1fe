# `make run` builds the bundle, links it into a program and runs that. Only running needs a GPU.
KERNELS_GEN ?= kernels-gen
ARCH ?= sm_80,sm_90
BUILD ?= build
CFLAGS ?= -std=c99 -O2 -Wall -Wextra -Werror
# The driver is linked for main.c's own memory and context. The bundle would find it unaided.
LDLIBS ?= -l:libcuda.so.1 -ldl

$(BUILD)/decode: main.c $(BUILD)/attention/attention.c
	$(CC) $(CFLAGS) -I$(BUILD)/attention $^ -o $@ $(LDFLAGS) $(LDLIBS)

$(BUILD)/attention/attention.c: ../specs/attention.toml
	$(KERNELS_GEN) build $< --out $(@D) --arch $(ARCH)
	touch $@

.PHONY: run
run: $(BUILD)/decode
	$<
