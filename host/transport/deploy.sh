# shellcheck shell=sh
# The target's half of deployment. deploy.c sends these functions to `sh` and then calls the hp_do_ ones, one at a time.
#
# Replies are lines that start with $hp_token, which tells them from whatever login scripts print. Nothing here may read
# stdin, or change what the agent inherits: the folder, the umask or the environment. Forks are slow on a small board,
# so finding a cached agent makes few.

hp_say() {
    echo
    echo "$hp_token $*"
}

hp_has() {
    # The smallest BusyBox shells have no `command`.
    type "$1" >/dev/null 2>&1
}

# hp_begin TOKEN SUDO
hp_begin() {
    hp_token=$1 hp_sudo=$2 hp_uid='' hp_upload='' hp_tried='' hp_folder=''
    # Only root owns this file, and `read` makes a system call for each byte.
    # shellcheck disable=SC3067 # every shell in use has -O
    [ -O /proc/version ] && hp_uid=0
    # shellcheck disable=SC2034 # the other fields need somewhere to go
    [ -z "$hp_uid" ] && [ -r /proc/self/status ] && while read -r hp_key hp_real hp_uid hp_rest; do
        [ "$hp_key" = Uid: ] && break
    done </proc/self/status
    [ -n "$hp_uid" ] || hp_uid=$(id -u 2>/dev/null)
    hp_machine=$(uname -m 2>/dev/null) || { read -r hp_machine </proc/sys/kernel/arch; } 2>/dev/null
    hp_say machine "$hp_machine"
}

# Runs its arguments for each $hp_parent that may hold the private folder, until they succeed.
hp_each_parent() {
    for hp_parent in "${XDG_CACHE_HOME:-${HOME:+${HOME%/}/.cache}}" "${TMPDIR:-}" /tmp /var/tmp \
        "${XDG_RUNTIME_DIR:-}" /dev/shm /run; do
        case $hp_parent in
        *\\*) ;;
        /*) "$@" && return ;;
        esac
    done
    return 1
}

# hp_judge_entry MODE LINKS OWNER GROUP SIZE: a line of `ls -ldn`, for the agent, its folder or one above.
hp_judge_entry() {
    case $1 in
    -*) [ "$5" = "$hp_size" ] || hp_fail 'the cached agent is cut short' ;;
    d*)
        # Whoever owns / counts as root, as in a user namespace or a root file system that was packed by a user.
        [ -n "$hp_root" ] || { hp_root=$3 && return; }
        hp_mode=$1
        [ "$3" = 0 ] || [ "$3" = "$hp_root" ] || [ "$3" = "${hp_uid:-$3}" ] ||
            hp_fail 'a folder above it belongs to another user'
        case $1 in
        d????????[tT]* | d????-??-*) ;;
        d?????????+) hp_fail 'an access list may open it or a folder above it to other users' ;;
        d???????-*) [ "$4" = 0 ] || hp_fail 'it or a folder above it is open to other users' ;;
        *) hp_fail 'it or a folder above it is open to other users' ;;
        esac
        ;;
    esac
}

hp_fail() {
    echo "$1"
    exit 1
}

# hp_inspect FOLDER [AGENT], in a subshell. Prints the folder's path without links if no other user can change what
# that path leads to; otherwise fails and prints why.
# shellcheck disable=SC3067 # every shell in use has -O and -k
hp_inspect() {
    [ ! -L "$1" ] || hp_fail 'it is a symbolic link'
    cd -P "$1" 2>/dev/null || hp_fail 'it cannot be entered'
    [ -O . ] || hp_fail 'it belongs to another user'
    if hp_has ls; then
        hp_path=$PWD hp_root='' hp_mode=''
        set -- ${2:+"$PWD/$2"}
        while [ -n "$hp_path" ]; do
            set -- "$hp_path" "$@"
            hp_path=${hp_path%/*}
        done
        set -f
        unset BLOCK_SIZE LS_BLOCK_SIZE CLICOLOR_FORCE
        IFS='
'
        # Sorted by bytes, / comes first and the folder itself is the last folder.
        # shellcheck disable=SC2045 # only the leading fields are read
        for hp_line in $(LC_ALL=C ls -ldn / "$@"); do
            IFS=' '
            # shellcheck disable=SC2086 # split into fields
            hp_judge_entry $hp_line
        done
        case $hp_mode in
        drwx--[-S]---*) ;;
        *) hp_fail 'its mode is not 700' ;;
        esac
    else
        [ -O .. ] || [ -k .. ] || hp_fail 'the folder above it belongs to another user'
        chmod 700 . 2>/dev/null || hp_fail 'its mode cannot be set'
    fi
    # Programs are uploaded here too, so a folder that has filled up or become read-only is of no use.
    { echo >.room && true >.room; } 2>/dev/null || hp_fail 'it is full or read-only'
    echo "$PWD"
}

# Becomes the agent at $1. Returns only if sudo is wanted and missing.
hp_launch() {
    trap - EXIT
    hp_say folder "$hp_folder"
    if [ "$hp_sudo" = no ] || [ "$hp_uid" = 0 ]; then
        echo "$hp_token ready" >&2
        hp_say ready
        exec "$1"
    elif hp_has sudo; then
        # shellcheck disable=SC2016 # the inner shell expands these
        exec sudo -S -p "$hp_token password" -- sh -c '[ -x "$1" ] || { echo; echo "$0 missing"; exit; }
            echo "$0 ready" >&2; echo; echo "$0 ready"; exec "$1"' "$hp_token" "$1"
    fi
    hp_say no-sudo
}

hp_find_cached() {
    hp_candidate=${hp_parent%/}/hostprof-$hp_uid
    set -- "$hp_candidate/$hp_name"
    # Without mv an agent keeps the name it was uploaded under, and its x bit alone says that it is whole.
    hp_has mv || set -- "$1".*
    for hp_file; do
        [ -x "$hp_file" ] && [ -s "$hp_file" ] && [ ! -L "$hp_file" ] &&
            hp_folder=$(hp_inspect "$hp_candidate" "${hp_file##*/}") && hp_agent=$hp_folder/${hp_file##*/} &&
            "$hp_agent" --probe </dev/null >/dev/null 2>&1 && return
    done
    return 1
}

# hp_do_start MACHINE:NAME:SIZE...: runs the cached agent of the offer for this machine, which may be "any".
hp_do_start() {
    for hp_offer; do
        case $hp_offer in
        "$hp_machine":* | any:*)
            hp_offer=${hp_offer#*:}
            hp_name=${hp_offer%:*} hp_size=${hp_offer#*:}
            if hp_each_parent hp_find_cached; then
                hp_launch "$hp_agent"
                return
            fi
            ;;
        esac
    done
    hp_say missing
}

hp_discard() {
    [ -z "$hp_upload" ] || rm -f "$hp_upload" 2>/dev/null || true >"$hp_upload"
    hp_upload=''
}

# Reports the cause at the end of a message such as "mkdir: cannot create x: Permission denied".
hp_refuse() {
    hp_discard
    hp_say refused "$hp_candidate: ${1##*: }"
    return 1
}

hp_try_parent() {
    hp_candidate=${hp_parent%/}/hostprof-$hp_uid
    case $hp_tried in *"<$hp_candidate>"*) return 1 ;; esac
    hp_tried="$hp_tried<$hp_candidate>"
    case $hp_parent in */.cache) [ -d "$hp_parent" ] || mkdir -m 700 "$hp_parent" 2>/dev/null ;; esac
    hp_why=$(mkdir -m 700 "$hp_candidate" 2>&1) || [ -e "$hp_candidate" ] || hp_refuse "$hp_why" || return
    hp_folder=$(hp_inspect "$hp_candidate") || hp_refuse "$hp_folder" || return

    # Only a crash of the target leaves an upload behind.
    find "$hp_folder"/agent-*.* -mtime +0 -exec rm -f {} \; 2>/dev/null
    hp_upload=$hp_folder/$hp_name.$hp_token
    hp_why=$({ echo 'exit 0' >"$hp_upload" && chmod 700 "$hp_upload"; } 2>&1) || hp_refuse "$hp_why" || return
    "$hp_upload" </dev/null 2>/dev/null || hp_refuse 'it does not allow execution (noexec)' || return
    chmod 600 "$hp_upload"
}

# hp_do_prepare NAME: names a file to upload to, in the next folder that will do.
hp_do_prepare() {
    hp_name=$1
    hp_discard
    trap hp_discard EXIT
    trap exit HUP PIPE TERM
    for hp_tool in cat mkdir chmod; do
        hp_has "$hp_tool" || { hp_say lacks "$hp_tool" && return; }
    done
    if hp_each_parent hp_try_parent; then
        hp_say upload "$hp_upload"
    else
        hp_say exhausted
    fi
}

# Called once the host has seen the whole upload arrive.
hp_do_install() {
    # A shell reads a file that the kernel refuses as a script, so the probe runs where that can do no harm.
    hp_why=$(cd "$hp_folder" && chmod 700 "$hp_upload" && "$hp_upload" --probe 2>&1 </dev/null)
    hp_status=$?
    if [ "$hp_status" != 0 ]; then
        hp_discard
        hp_say broken "$hp_status ${hp_why##*"$hp_token": }"
        return
    fi
    hp_agent=$hp_upload
    mv -f "$hp_upload" "$hp_folder/$hp_name" 2>/dev/null && hp_agent=$hp_folder/$hp_name
    hp_launch "$hp_agent"
}
