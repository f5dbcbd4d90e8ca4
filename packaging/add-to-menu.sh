#!/bin/sh
# Put Albumen in this user's applications menu. Run it again after moving this folder.
set -eu
here=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$data/applications" "$data/icons/hicolor/512x512/apps"
cp "$here/albumen.png" "$data/icons/hicolor/512x512/apps/"
# A desktop entry's command is unescaped twice: once as a string, and once as an argument.
program=$(printf '%s' "$here/albumen" | sed -e 's/[\\"`$]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
{
    grep -v '^Exec=' "$here/albumen.desktop"
    printf 'Exec="%s" gui %%F\n' "$program"
} > "$data/applications/albumen.desktop"
echo "Albumen is now in your applications menu."
