"""The makefile and scripts through which the runner follows and narrows a real `make check`.

Every Automake folder has a rule `check-am`, whose recipe calls `$(MAKE)` for the test programs and then for
the goals that test: `check-TESTS`, `check-local` and `check-DEJAGNU`. There `$(MAKE)` becomes `goals.sh`.

`$SGATE_CHECK` is the folder of these files. It is unset for a test, so that a `make check` within a test is
plain. The scripts append to `events` there, with tabs between the fields:

    found  KEY TEST          in a listing, which runs nothing
    start  KEY LOG           LOG is the file with the test's output
    end    KEY CODE RESULTS  RESULTS count Automake's words, as in `2 PASS 1 SKIP`
    failed FOLDER            its harness ended badly

A KEY is a folder, a tab, and a test's log, a serial test or a goal. The file `unwanted` has the keys of the
tests that run only if another needs them, and `barred` those that must not run. So a test that the listing
missed does run. `listed` has each key as often as it was found, and `names` has it with its test's name,
between whose marks the log gets its output.
"""

MAKEFILE = "sgate-check.mk"
HOOKS = ("check-local", "check-DEJAGNU")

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

# make's own shell reads this too, and need not be bash.
_COMMON = r"""
sgate_files=$SGATE_CHECK sgate_folder=$(pwd -P)
sgate_event() {
    printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$sgate_folder" "$2" "${3-}" "${4-}" >>"$sgate_files/events"
}
sgate_is() { grep -qFx -- "$(printf '%s\t%s' "$sgate_folder" "$2")" "$sgate_files/$1"; }
# Automake counts a test as often as it is in TESTS.
sgate_count() {
    sgate_times=$(grep -cFx -- "$(printf '%s\t%s' "$sgate_folder" "$1")" "$sgate_files/listed")
    awk -v times="$sgate_times" '{ n[$1] += times } END { for (word in n) printf "%d %s ", n[word], word }'
}
sgate_mark() {
    FOLDER=$sgate_folder TARGET=$2 awk -F '\t' -v what="$1" -v result="${3:+: $3}" '
        $1 == ENVIRON["FOLDER"] && $2 == ENVIRON["TARGET"] { print "--- " what " of " $3 result " ---" }
    ' "$sgate_files/names"
}
"""

# A failed goal does not fail make, so that make's own exit code speaks of everything but the tests.
_GOALS = r"""
srcdir=$1 tests=($2) logs=($3) goals=() make=()
logs=("${logs[@]#./}") # as make calls them
shift 3
. "$SGATE_CHECK/common.sh"
for word; do
    case $word in
        check-TESTS | check-local | check-DEJAGNU) goals+=("$word") ;;
        *) make+=("$word") ;;
    esac
done

list() {
    [[ $1 = check-TESTS ]] || { sgate_event found "$1" "$1"; return; }
    ((${#logs[@]})) || logs=("${tests[@]}")
    ((${#logs[@]} == ${#tests[@]})) || tests=("${logs[@]%.log}")
    for at in "${!logs[@]}"; do sgate_event found "${logs[at]}" "${tests[at]#"$srcdir"/}"; done
}

parallel() {
    local log stale=() wanted=()
    for log in "${logs[@]}"; do
        sgate_is unwanted "$log" || wanted+=("$log")
        sgate_is barred "$log" || stale+=("$log" "${log%.log}.trs")
    done
    ((${#wanted[@]})) || return 0
    rm -f -- "${stale[@]}"
    "${make[@]}" check-TESTS TEST_LOGS="${wanted[*]}" || sgate_event failed ""
}

serial() {
    local test output code line result
    for test in "${tests[@]}"; do
        sgate_is unwanted "$test" && continue
        output=$(mktemp "$sgate_files/output.XXXXXX") || exit
        sgate_event start "$test" "$output"
        # Not a pipe: a server that this test starts for the next would hold it open.
        SGATE_SERIAL_TEST=$test "${make[@]}" -s --no-print-directory AM_COLOR_TESTS=no check-TESTS \
            >"$output" 2>&1
        code=$?
        # As LINE:RESULT: TEST. After it comes a summary of this one test.
        IFS=: read -r line result _ < <(grep -anoE '(X?PASS|X?FAIL|SKIP): [^ ]+$' "$output" | tail -n 1)
        sgate_mark output "$test"
        sed "${line:-$}q" "$output"
        sgate_mark end "$test" "${result:-FAIL}"
        sgate_event end "$test" "$code" "$(sgate_count "$test" <<<"${result:-FAIL}")"
    done
}

hook() {
    local output code result=PASS
    # The tests have had their turn, also if the hook names them as its prerequisite.
    local plain=(env -u SGATE_CHECK "${make[@]}" --no-print-directory -o check-TESTS "$1")
    sgate_is unwanted "$1" && return
    # Whether it has nothing to do. Even -q runs the lines that have $(MAKE).
    "${plain[@]}" -q --eval "$1: override SHELL = false" &>/dev/null && result=SKIP
    output=$(mktemp "$sgate_files/output.XXXXXX") || exit
    sgate_event start "$1" "$output"
    sgate_mark output "$1"
    "${plain[@]}" 2>&1 | tee "$output"
    code=${PIPESTATUS[0]}
    ((code == 0)) || result=FAIL
    [[ -z $(tail -c 1 "$output") ]] || echo
    sgate_mark end "$1" $result
    sgate_event end "$1" "$code" "1 $result"
}

if [[ ! -e $sgate_files/unwanted ]]; then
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

_TEST = r"""
. "$SGATE_CHECK/common.sh"
unset SGATE_CHECK
if sgate_is barred "$sgate_log"; then exit 0; fi
sgate_end() {
    sgate_code=$? sgate_path=$sgate_folder/$sgate_log
    sgate_trs=${sgate_path%.log}.trs
    [ -e "$sgate_trs" ] || [ $sgate_code -le 128 ] || return # its driver was killed
    sgate_results=$({ sed -nE 's/^[[:blank:]]*:test-result:[[:blank:]]*(X?PASS|X?FAIL|SKIP|ERROR).*/\1/p' \
        "$sgate_trs" || echo ERROR; } | sgate_count "$sgate_log")
    case " $sgate_results" in
        *" FAIL"* | *" XPASS"* | *" ERROR"*) # in one piece, since under -j others print too
            printf '%s\n' "$(sgate_mark output "$sgate_log"; tail -n 200 "$sgate_path"
                sgate_mark end "$sgate_log" FAIL)" ;;
    esac
    sgate_event end "$sgate_log" $sgate_code "$sgate_results"
}
trap sgate_end EXIT
# A test that is stopped with make has no result. bash would run the trap above, with a code of 0.
trap 'trap - EXIT; exit 143' HUP INT TERM
sgate_event start "$sgate_log" "$sgate_folder/$sgate_log"
"""

FILES = {MAKEFILE: _MAKEFILE, "common.sh": _COMMON, "goals.sh": _GOALS, "test.sh": _TEST}
