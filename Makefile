# `make demo` and `make test` need only a Rust toolchain: they install Redis if it is missing.

INSTALL := harness/scripts/install.sh

.PHONY: demo test test-quick test-peers lint lint-drivers lint-report test-install redis

demo: redis
	cargo run --locked --release -- run lease-vs-watchdog

# The tests mostly wait for timed faults, so more run at once than there are cores. Lower this on a busy machine.
THREADS := 12

test: redis
	cargo test --locked --workspace -- --test-threads=$(THREADS)

# The unit tests and the checker's, in about a minute.
test-quick: redis
	cargo test --locked --workspace --lib --test judging

# The tests that need more than Redis.
test-peers: redis
	$(INSTALL) peers
	PATH="$(CURDIR)/target/tools/bin:$$PATH" cargo test --locked --features peer-tests -p lockstorm -p lockstorm-proxy --test peers --lib -- --test-threads=2
	PATH="$(CURDIR)/target/tools/bin:$$PATH" harness/lock/tests/with-redisson.sh
	harness/lock/tests/upgrade/run.sh

.PHONY: docs

# Writes the manual's reference tables from the declarations.
docs:
	LOCKSTORM_WRITE_DOCS=1 cargo test --locked -p lockstorm-model --lib manual::

.PHONY: bench

# About 15 minutes, on an idle machine. `make bench ONLY="hot-key proxy"` runs those sections.
bench: redis
	$(INSTALL) bench
	PATH="$(CURDIR)/target/tools/bin:$$PATH" cargo bench --locked --bench speed -- $(ONLY)

.PHONY: fuzz

# Two minutes for each parser. `make fuzz ONLY="history log"` fuzzes those.
fuzz:
	harness/fuzz/run.sh $(ONLY)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings

.PHONY: lint-dependencies

# Their licences, sources and duplicates, against deny.toml.
lint-dependencies:
	$(INSTALL) cargo_deny
	target/tools/bin/cargo-deny --locked --workspace check --deny warnings licenses bans sources

lint-drivers:
	$(INSTALL) toolchains
	harness/drivers/lint.sh

.PHONY: dashboards lint-dashboards

# Writes dashboards/grafana/*.json from their source.
dashboards:
	$(INSTALL) dashboards
	cd dashboards/source && npm ci --silent && npm run --silent build

# Also fails if the committed JSON differs from what the source builds.
lint-dashboards:
	$(INSTALL) dashboards
	cd dashboards/source && npm ci --silent && npm run --silent check

# The report's script and style, and its browser test. It needs Node.js.
lint-report:
	rm -rf target/report-lint && mkdir -p target/report-lint
	cp harness/output/src/report/assets/* harness/tests/peers/report.mjs target/report-lint
	cd target/report-lint && echo '{ "type": "module" }' >package.json \
		&& $(CURDIR)/harness/scripts/lint-javascript.sh playwright-core@1.64.1

.PHONY: dist test-dist lint-scripts

PROFILE := release

# An archive and a wheel for x86-64 and for ARM, in target/dist.
dist:
	$(INSTALL) dist
	harness/dist/build.sh $(PROFILE)

# CI sets PROFILE=dev, which builds the same packages unoptimised, which is quicker.
test-dist: dist
	$(INSTALL) dist_test
	harness/dist/test.sh

# The shell scripts, the release workflow and the action's metadata.
lint-scripts:
	$(INSTALL) script_linters
	git ls-files -z '*.sh' .ci/run | xargs -0 target/tools/bin/shellcheck
	PATH="$(CURDIR)/target/tools/bin:$$PATH" actionlint

# Installs from the packaged crates, and runs that outside the checkout.
test-install: redis
	harness/scripts/test-install.sh

redis:
	@$(INSTALL) redis
