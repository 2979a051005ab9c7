# A front for CMake and the scripts. ONLY selects tests or benchmarks: make test ONLY=retained
BUILD ?= build
CMAKE_FLAGS ?=
ONLY ?=
PREFIX ?= /usr/local
DESTDIR ?=

MAKEFLAGS += --no-print-directory
PYTHON = HEAPWRIGHT=$${HEAPWRIGHT:-$(abspath $(BUILD))/heapwright} python3 -B

.PHONY: all install package demo test test-sanitized bench lint clean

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
	@HEAPWRIGHT_QUICK=1 $(MAKE) test BUILD=$(BUILD)/sanitized \
		CMAKE_FLAGS="$(CMAKE_FLAGS) -DHW_SANITIZE=address,undefined"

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
