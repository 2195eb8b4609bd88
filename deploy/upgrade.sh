# shellcheck shell=bash disable=SC2034,SC2154
# The trial of a new release, and the rollback if it fails. Sourced by install.sh, which sets the variables.
#
# The roster is never copied: restoring a copy could undo a revocation, and a copy escapes erasure. Instead,
# its write lock is held during the trial, so that the new release can read it but cannot migrate it.

readonly ROSTER=$STATE/roster.db

read_roster_format() { run_script roster_file.py print-format "$ROSTER"; }

lock_roster() {
    coproc LOCK_HOLDER { run_script roster_file.py hold-write-lock "$ROSTER"; }
    lock_holder_pid=$! lock_holder_input=${LOCK_HOLDER[1]}
    read -r <&"${LOCK_HOLDER[0]}" || exit_with_error "cannot take the write lock of $ROSTER"
}

unlock_roster() {
    [[ -v lock_holder_pid ]] || return 0
    exec {lock_holder_input}>&-
    wait "$lock_holder_pid" || true
    unset lock_holder_pid
}

# Starts the door, and fails unless that same process is still running after $trial_seconds.
run_trial() {
    local invocation_id second
    systemctl start --quiet earis-config.path earis-config.service earis.service ||
        fail_trial "the door did not start"
    invocation_id=$(systemctl show earis.service --value --property InvocationID)
    print_message "watching the door for $trial_seconds s"
    for ((second = 1; second <= trial_seconds; second++)); do
        sleep 1
        if ! systemctl is-active --quiet earis.service ||
            [[ $(systemctl show earis.service --value --property InvocationID) != "$invocation_id" ]]; then
            fail_trial "the door started, but stopped within $second s"
        fi
    done
}

fail_trial() {
    journalctl --sync
    journalctl --unit 'earis*' --since "@$switch_time" --lines 20 --output cat --no-pager >&2
    exit_with_error "$1; the lines above are from: journalctl --unit 'earis*'"
}

upgrade_door() {
    local release_format
    previous_release=$(realpath "$PREFIX/current")
    previous_format=$(read_roster_format)
    release_format=$(run_release_step print-format)
    ((previous_format <= release_format)) ||
        exit_with_error "$ROSTER has format $previous_format, from a later release; nothing was changed"
    had_lockdown=false
    if [[ -e $STATE/lockdown ]]; then had_lockdown=true; fi
    cp --archive --parents "$UNITS"/earis* "$UNITS"/*.wants/earis* "$work_directory"
    if [[ -f $SETTINGS/door.toml ]]; then cp "$SETTINGS/door.toml" "$work_directory/previous.toml"; fi

    needs_rollback=true
    stop_door
    if ((0 < previous_format && previous_format < release_format)); then lock_roster; fi
    switch_to_release
    run_trial
    if [[ -v lock_holder_pid ]]; then
        print_message "migrating the roster from format $previous_format to format $release_format"
        terminate_commands "$previous_release"
        unlock_roster
        run_release_step migrate "$STATE" || exit_with_error "the roster could not be migrated"
        run_trial
    fi
    needs_rollback=false
}

# A command of the outgoing release $1 may be waiting for the write lock, and would write in the wrong format.
terminate_commands() {
    local process program
    for process in /proc/[0-9]*; do
        { read -r -d '' program <"$process/cmdline"; } 2>/dev/null || continue
        if [[ $program == "$1"/bin/* ]] && kill "${process#/proc/}" 2>/dev/null; then
            print_message "terminated an unfinished device command (PID ${process#/proc/}): run it again" >&2
        fi
    done
}

# Prints why the previous release must not run again, if there is a reason.
find_rollback_obstacle() {
    local format
    format=$(read_roster_format) || format=unknown
    if [[ $format != "$previous_format" ]]; then
        echo "the roster now has format $format, and the previous release had format $previous_format"
    elif [[ -e $STATE/lockdown && $had_lockdown == false ]]; then
        echo "a lockdown began during the upgrade, and the previous release may not enforce it"
    fi
}

restore_config() {
    local previous_config=$work_directory/previous.toml previous_relay
    if [[ $config -ef $SETTINGS/door.toml ]] || cmp --silent "$config" "$previous_config"; then return 0; fi
    previous_relay=$(run_script relay_polarity.py describe "$previous_config" 2>/dev/null) || true
    if [[ $previous_relay == "$relay" ]]; then
        write_atomically "$SETTINGS/door.toml" 640 <"$previous_config"
    else # the previous polarity could hold the door unlocked
        if [[ -f $work_directory/without-console.toml ]]; then config=$work_directory/without-console.toml; fi
        write_atomically "$SETTINGS/door.toml" 640 <"$config" &&
            print_message "kept the new config, because it changes the relay" >&2
    fi
}

roll_back_upgrade() {
    local obstacle outcome="rolled back to the previous release"
    stop_door
    rm --force "$COMMAND_LINK"
    terminate_commands "$release"
    obstacle=$(find_rollback_obstacle)
    if [[ $obstacle ]]; then
        outcome="kept the new release, because $obstacle"
        link_release "$release"
    else
        restore_config || print_message "could not restore $SETTINGS/door.toml" >&2
        rm --recursive --force "$UNITS"/earis* "$UNITS"/*.wants/earis*
        cp --archive "$work_directory$UNITS"/* "$UNITS/"
        link_release "$previous_release"
    fi
    sync
    unlock_roster
    systemctl daemon-reload
    # earis-config.service also rewrites the boot-time pin settings.
    systemctl start --quiet earis-config.path earis-config.service earis.service ||
        outcome+="; it did not start: journalctl --unit 'earis*'"
    print_message "the upgrade failed: $outcome" >&2
}
