# Only from the command line: a stray variable must not aim the demo at somebody's cluster.
ifeq ($(origin CONTEXT),command line)
demo_options = --context '$(CONTEXT)' $(if $(REGISTRY),--registry '$(REGISTRY)') $(if $(PREBUILT),--prebuilt)
endif
ifeq ($(origin ENGINE),command line)
engine = $(ENGINE)
endif

JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: build
build: ## build/relayout, optimised
	@scripts/setup build
	@scripts/build release relayout

.PHONY: demo
demo: $(if $(demo_options),,demo-tools build) ## a sweep on a local cluster; of a real ENGINE=vllm or sglang; or on CONTEXT=name
	@scripts/demo up $(demo_options) $(if $(engine),--engine '$(engine)')

.PHONY: demo-tools
demo-tools:
	@scripts/setup build cluster

.PHONY: demo-down
demo-down: ## remove the demo
	@scripts/demo down $(demo_options)

# The linters use the CPU that the end-to-end tests leave while they wait.
.PHONY: test
test: build-tests ## the linters, the unit tests and the end-to-end tests
	ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error --progress
	@$(MAKE) --jobs 2 run-lint run-e2e

.PHONY: test-long test-slow test-engines test-faults test-sanitizers test-fuzz test-soak
test-long: build-tests long-tools engine-tools ## all of the next six, some side by side
	@scripts/test-long

test-slow: ## the end-to-end tests that are only too slow for every commit
	@$(MAKE) --jobs 1 --keep-going test-slow-together test-slow-alone

.PHONY: test-slow-together test-slow-alone
test-slow-together: build-tests long-tools
	scripts/e2e -m 'long and not (engine or alone or fault or soak)' --timeout 2400
test-slow-alone: build-tests long-tools
	RELAYOUT_E2E_JOBS=0 scripts/e2e -m alone

# One test at a time, since an engine fills a core or two.
test-engines: build-tests engine-tools ## real vLLM and SGLang, on the CPU
	RELAYOUT_E2E_JOBS=0 scripts/e2e -m engine

test-faults: build-tests long-tools ## faults in the cluster, under load
	scripts/e2e -m fault

test-sanitizers: ## the tests with ASan and UBSan, and the unit tests that have threads with TSan
	@$(MAKE) --jobs 1 --keep-going test-sanitized-units test-sanitized-e2e test-sanitized-faults

.PHONY: test-sanitized-builds test-sanitized-units test-sanitized-e2e test-sanitized-faults
test-sanitized-builds: long-tools
	scripts/sanitize builds
test-sanitized-units: long-tools
	scripts/sanitize asan tsan
test-sanitized-e2e: long-tools
	scripts/sanitize e2e
test-sanitized-faults: long-tools
	scripts/sanitize faults

test-fuzz: long-tools ## each fuzzer, for FUZZ_SECONDS
	scripts/sanitize fuzz

test-soak: build-tests long-tools ## load through the gateway, for RELAYOUT_SOAK_MINUTES
	RELAYOUT_E2E_JOBS=0 scripts/e2e -m soak --capture=no

.PHONY: lint
lint: ## the linters alone
	@scripts/setup test
	@scripts/build release
	@scripts/lint

.PHONY: format
format: ## format the C++ and the Python
	@scripts/setup test
	@scripts/lint --fix

.PHONY: image
image: ## build/images/*.tar, by the whole Dockerfile
	@scripts/setup build cluster
	scripts/image build/images --from-source

.PHONY: package
package: build ## a .deb and a tarball in build/packages
	@scripts/setup package
	cpack --config build/CPackConfig.cmake

.PHONY: help
help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

.PHONY: build-tests long-tools engine-tools run-lint run-e2e
build-tests:
	@scripts/setup test
	@scripts/build release all
long-tools:
	@scripts/setup long
engine-tools:
	@scripts/setup vllm sglang
run-lint:
	@nice -n 19 scripts/lint
run-e2e:
	scripts/e2e -m 'not long'
