# Usage: sh guard.sh SIGNAL FOLDER PROGRAM [ARGUMENT...]
# Runs a server until standard input ends, which it does however the parent dies. The server's folder is then removed,
# unless the parent said "keep" first.
signal=$1 folder=$2
shift 2
exec 3<&0
"$@" </dev/null &
server=$!
(
	read -r order <&3
	kill -s "$signal" "$server"
	[ "$order" = keep ]
) &
watcher=$!
wait "$server"
echo "the server has ended"
wait "$watcher" || rm -rf "$folder"
