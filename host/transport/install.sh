# shellcheck shell=sh disable=SC2154 # deploy.sh sets hp_parent, hp_folder, hp_token and hp_uid
# Installs an agent that deploy.sh did not find, and keeps that file's rules. A slow board takes a while to read these
# functions, so deploy.c sends them only then.

hp_upload='' hp_tried=''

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
    hp_inspect "$hp_candidate" || hp_refuse "$hp_why" || return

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
    trap - EXIT
    hp_launch "$hp_agent"
}
