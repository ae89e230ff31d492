"""The makefile and scripts through which the runner follows and narrows a real `make check`.

Every Automake folder has a rule `check-am`, whose recipe calls `$(MAKE)` for the test programs and then for
the goals that test: `check-TESTS`, `check-local` and `check-DEJAGNU`. There `$(MAKE)` becomes `goals.sh`.

`$SGATE_CHECK` is the folder of these files. It is unset for a test, so that a `make check` within a test is
plain. The scripts append to `events` there, with tabs between the fields:

    found  KEY TEST          in a listing, which runs nothing
    start  KEY LOG           LOG is the file with the test's output
    end    KEY CODE RESULTS  RESULTS are Automake's words, such as PASS
    failed FOLDER            its harness ended badly

A KEY is a folder, a tab, and a test's log, a serial test or a goal. The file `unwanted` has the keys of the
tests that run only if another needs them, and `barred` those that must not run. So a test that the listing
missed does run.
"""

MAKEFILE = "sgate-check.mk"

_MAKEFILE = r"""
ifdef SGATE_CHECK
.SILENT: check-am
check-am: private override MAKE = bash "$$SGATE_CHECK/goals.sh" \
    '$(srcdir)' '$(TESTS)' '$(TEST_LOGS)' $(MAKE_COMMAND)
# The parallel harness begins each test's recipe with this variable.
%.log: private override am__sh_e_setup = set +e; \
    $(if $(filter $(TEST_SUITE_LOG),$@),:,sgate_log='$@'; . "$$SGATE_CHECK/test.sh")
ifdef SGATE_SERIAL_TEST
check-TESTS: private override TESTS = $(SGATE_SERIAL_TEST)
unexport SGATE_CHECK SGATE_SERIAL_TEST
endif
endif
"""

# A failed goal does not fail make, so that make's own exit code speaks of everything but the tests.
_GOALS = r"""
srcdir=$1 tests=($2) logs=($3) files=$SGATE_CHECK folder=$(pwd -P) goals=() make=()
shift 3
for word; do
    case $word in
        check-TESTS | check-local | check-DEJAGNU) goals+=("$word") ;;
        *) make+=("$word") ;;
    esac
done

event() { printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$folder" "$2" "$3" "$4" >>"$files/events"; }
is() { grep -qFx -- "$folder"$'\t'"$2" "$files/$1"; }

list() {
    [[ $1 = check-TESTS ]] || { event found "$1" "$1"; return; }
    ((${#logs[@]})) || logs=("${tests[@]}")
    ((${#logs[@]} == ${#tests[@]})) || tests=("${logs[@]%.log}")
    for at in "${!logs[@]}"; do event found "${logs[at]}" "${tests[at]#"$srcdir"/}"; done
}

parallel() {
    local log stale=() wanted=()
    for log in "${logs[@]}"; do
        is unwanted "$log" || wanted+=("$log")
        is barred "$log" || stale+=("$log" "${log%.log}.trs")
    done
    ((${#wanted[@]})) || return 0
    rm -f -- "${stale[@]}"
    "${make[@]}" check-TESTS TEST_LOGS="${wanted[*]}" || event failed
}

serial() {
    local test output code result
    for test in "${tests[@]}"; do
        is unwanted "$test" && continue
        output=$(mktemp "$files/output.XXXXXX") || exit
        event start "$test" "$output"
        # Not a pipe: a server that this test starts for the next would hold it open.
        SGATE_SERIAL_TEST=$test "${make[@]}" -s --no-print-directory AM_COLOR_TESTS=no check-TESTS \
            >"$output" 2>&1
        code=$?
        result=$(grep -aoE '(X?PASS|X?FAIL|SKIP): [^ ]+$' "$output" | tail -n 1)
        cat "$output"
        event end "$test" "$code" "${result%%:*}"
    done
}

hook() {
    local output
    is unwanted "$1" && return
    output=$(mktemp "$files/output.XXXXXX") || exit
    event start "$1" "$output"
    env -u SGATE_CHECK "${make[@]}" "$1" 2>&1 | tee "$output"
    event end "$1" "${PIPESTATUS[0]}" PASS
}

if [[ ! -e $files/unwanted ]]; then
    for goal in "${goals[@]}"; do list "$goal"; done
    exit 0
fi
((${#goals[@]})) || exec "$@"
for goal in "${goals[@]}"; do
    if [[ $goal != check-TESTS ]]; then
        hook "$goal"
    elif ((${#logs[@]})); then
        parallel
    else
        serial
    fi
done
exit 0
"""

# make's own shell reads this, and need not be bash.
_TEST = r"""
sgate_files=$SGATE_CHECK sgate_folder=$(pwd -P)
unset SGATE_CHECK
if grep -qFx -- "$(printf '%s\t%s' "$sgate_folder" "$sgate_log")" "$sgate_files/barred"; then
    exit 0
fi
sgate_event() {
    printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$sgate_folder" "$sgate_log" "$2" "$3" >>"$sgate_files/events"
}
sgate_end() {
    sgate_code=$? sgate_path=$sgate_folder/$sgate_log
    [ -e "${sgate_path%.log}.trs" ] || [ $sgate_code -le 128 ] || return # it was stopped with make
    sgate_results=$(awk '$1 == ":test-result:" { print $2 }' "${sgate_path%.log}.trs" | sort -u | tr '\n' ' ')
    case " $sgate_results" in
        *" FAIL"* | *" XPASS"* | *" ERROR"*) tail -n 200 "$sgate_path" ;;
    esac
    sgate_event end $sgate_code "$sgate_results"
}
trap sgate_end EXIT
sgate_event start "$sgate_folder/$sgate_log"
"""

FILES = {MAKEFILE: _MAKEFILE, "goals.sh": _GOALS, "test.sh": _TEST}
