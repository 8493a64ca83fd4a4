// Command getter is kmbench's load on kmrun serve: clients that each get rows by random keys, one after another.
//
//	getter HOST:PORT TOKEN CLIENTS REQUESTS KEYS
//
// It shares its processors with the server, so like pgbench it writes and reads the protocol itself.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

func main() {
	var address, token string
	var clients, requests, keys int
	_, err := fmt.Sscan(strings.Join(os.Args[1:], " "), &address, &token, &clients, &requests, &keys)
	if err == nil {
		runtime.GOMAXPROCS(1)
		var group errgroup.Group
		for client := range clients {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			group.Go(func() error { return get(address, token, requests, func() int { return 1 + random.IntN(keys) }) })
		}
		err = group.Wait()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// get fails unless every answer is the row that was asked for.
func get(address, token string, requests int, nextKey func() int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	in, rest := bufio.NewReader(conn), " HTTP/1.1\r\nHost: "+address+"\r\nAuthorization: Bearer "+token+"\r\n\r\n"
	var request, want, body []byte
	for range requests {
		key := int64(nextKey())
		request = append(strconv.AppendInt(append(request[:0], "GET /account/"...), key, 10), rest...)
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if body, err = readBody(in, body); err != nil {
			return err
		}
		want = append(strconv.AppendInt(append(want[:0], `{"id":"`...), key, 10), '"')
		if !bytes.HasPrefix(body, want) {
			return fmt.Errorf("the answer for key %d is %s", key, body)
		}
	}
	return nil
}

func readBody(in *bufio.Reader, buffer []byte) ([]byte, error) {
	length := 0
	for {
		line, err := in.ReadSlice('\n')
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found && err == nil {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		if err != nil {
			return nil, errors.Join(errors.New("reading an answer's header"), err)
		}
		if len(line) == len("\r\n") {
			break
		}
	}
	buffer = append(buffer[:0], make([]byte, length)...)
	_, err := io.ReadFull(in, buffer)
	return buffer, err
}
