# A front for CMake and the scripts. ONLY selects tests, benchmarks or fuzz targets: make test ONLY=retained
BUILD ?= build
CMAKE_FLAGS ?=
ONLY ?=
SECONDS ?= 60
PREFIX ?= /usr/local
DESTDIR ?=

MAKEFLAGS += --no-print-directory
# Enough for a sanitizer's report, and quick to compile.
LIGHT = -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g1'
SANITIZED = $(CMAKE_FLAGS) $(LIGHT) -DHW_SANITIZE=address,undefined
FUZZED = $(SANITIZED),fuzzer-no-link -DCMAKE_C_COMPILER=clang
# $(call build_one,FOLDER,TARGET,FLAGS)
build_one = cmake -S . -B $(BUILD)/$(1) --log-level=WARNING $(3) && \
	cmake --build $(BUILD)/$(1) --parallel $$(nproc) --target $(2)
PYTHON = HEAPWRIGHT=$${HEAPWRIGHT:-$(abspath $(BUILD))/heapwright} python3 -B

.PHONY: all install package demo test test-sanitized test-threads soak fuzz fuzz-fixed bench lint clean

all:
	@test -e $(BUILD)/compile_commands.json || scripts/install-packages build
	cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $$(nproc)

install: all
	DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

package:
	@scripts/install-packages build package
	@$(MAKE) all
	cmake --build $(BUILD) --target heapwright-static
	@scripts/package $(BUILD)

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@$(PYTHON) -m scripts.demo

test:
	@scripts/install-packages build demo test
	@$(MAKE) all
	@$(PYTHON) -m tests.run --unit $(BUILD)/unit $(ONLY)

test-sanitized:
	@HEAPWRIGHT_QUICK=1 $(MAKE) test BUILD=$(BUILD)/sanitized CMAKE_FLAGS="$(SANITIZED)"

test-threads:
	@scripts/install-packages build demo test
	$(call build_one,threads,heapwright,$(CMAKE_FLAGS) $(LIGHT) -DHW_SANITIZE=thread)
	@HEAPWRIGHT=$(abspath $(BUILD))/threads/heapwright HEAPWRIGHT_QUICK=1 python3 -B -m tests.run test_parallel.Workers

soak:
	@HEAPWRIGHT_SOAK=2000 $(MAKE) test ONLY="test_soak test_failures.Memory"

fuzz:
	@scripts/install-packages build demo test fuzz
	@$(MAKE) all
	$(call build_one,fuzz,fuzzer,$(FUZZED))
	@$(PYTHON) -m tests.fuzz $(BUILD)/fuzz --seconds $(SECONDS) $(ONLY)

fuzz-fixed:
	@scripts/install-packages build demo test
	@$(MAKE) all
	$(call build_one,sanitized,fuzzer,$(SANITIZED))
	@HEAPWRIGHT_QUICK=1 $(PYTHON) -m tests.fuzz $(BUILD)/sanitized $(ONLY)

bench:
	@scripts/install-packages build demo test
	@$(MAKE) all
	@$(PYTHON) -m bench $(ONLY)

lint:
	@scripts/install-packages build lint
	@$(MAKE) all
	@scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)
