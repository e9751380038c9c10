# A thin wrapper around CMake. OPTIONS is passed to CMake unchanged.
BUILD ?= build
OPTIONS ?=
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
SEED ?= $(shell date +%s)
FUZZ_SECONDS ?= 300
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: all run install package test sanitize test-aarch64 stress fuzz lint clean bench bench-filter bench-programs

all:
	@scripts/install-packages build
	@cmake -S . -B $(BUILD) --log-level=WARNING $(OPTIONS)
	@cmake --build $(BUILD) -j $(JOBS)

run: all
	$(BUILD)/dibs demo

# When run as root, restores ownership of the build directory so that the next make can write to it.
install:
	@$(MAKE) all OPTIONS="-DCMAKE_INSTALL_PREFIX='$(PREFIX)' $(OPTIONS)"
	cmake --install $(BUILD) --strip
	@[ "$$(id -u)" != 0 ] || chown -R --reference=. $(BUILD)

package:
	@scripts/install-packages package
	@$(MAKE) all OPTIONS="-DCMAKE_INSTALL_PREFIX=/usr $(OPTIONS)"
	cd $(BUILD) && cpack

test: node_modules
	@scripts/install-packages test
	@$(MAKE) all OPTIONS="-DDIBS_TESTS=ON $(OPTIONS)"
	$(CTEST) --test-dir $(BUILD) --timeout 600

# The same tests under AddressSanitizer with UndefinedBehaviorSanitizer, and under ThreadSanitizer.
sanitize: node_modules
	@scripts/sanitize $(BUILD)-address address,undefined
	@scripts/sanitize $(BUILD)-thread thread

# The filter's tests, golden files included, on an emulated ARM processor.
test-aarch64:
	@scripts/install-packages aarch64
	@$(MAKE) all BUILD=$(BUILD)-aarch64 OPTIONS="--toolchain tests/aarch64/toolchain.cmake \
		-DDIBS_REGISTRY=OFF -DDIBS_TESTS=ON $(OPTIONS)"
	$(CTEST) --test-dir $(BUILD)-aarch64

# Over 1,000 kills, the other faults at up to 100 injection points per job, and the slow tests.
stress: node_modules
	@$(MAKE) all OPTIONS="-DDIBS_TESTS=ON $(OPTIONS)"
	DIBS_INJECTION_POINTS=100 DIBS_SIGNUPS=5000 DIBS_TEST_SEED=$(SEED) \
		$(CTEST) --test-dir $(BUILD) --timeout 7200 -R 'faults/|web/concurrent-signups|model_test'
	DIBS_PROGRAM=$(BUILD)/dibs node --test tests/e2e/faults/import.stress.mjs
	$(BUILD)/tests/unit/filter/filter_long_rates

fuzz:
	@scripts/install-packages fuzz
	@$(MAKE) all BUILD=$(BUILD)-fuzz OPTIONS="-DCMAKE_C_COMPILER=clang -DDIBS_FUZZ=ON \
		-DDIBS_SANITIZE=address,undefined -DDIBS_FUZZ_SECONDS=$(FUZZ_SECONDS) $(OPTIONS)"
	$(CTEST) --test-dir $(BUILD)-fuzz

lint: node_modules
	@scripts/install-packages lint
	@$(MAKE) all OPTIONS="-DDIBS_TESTS=ON -DDIBS_BENCH=ON $(OPTIONS)"
	BUILD=$(BUILD) scripts/lint

# FULL=1 adds the large sizes. ONLY selects jobs; bench/run.mjs --help lists them.
bench: bench-filter
	@$(MAKE) bench-programs

bench-programs:
	@scripts/install-packages bench >&2
	@$(MAKE) bench/node_modules >&2
	@$(MAKE) all OPTIONS="-DDIBS_BENCH=ON $(OPTIONS)" >&2
	@node bench/run.mjs --build $(BUILD) --mode $(if $(FULL),full,quick) $(ONLY)

bench/node_modules: bench/package-lock.json
	cd bench && npm ci --no-audit --no-fund
	@touch $@

bench-filter:
	@scripts/install-packages build
	@scripts/install-packages bench
	@BUILD=$(BUILD) bench/filter/run

node_modules: package-lock.json
	@scripts/install-packages test
	npm ci --no-audit --no-fund
	@touch $@

clean:
	rm -rf $(BUILD)
