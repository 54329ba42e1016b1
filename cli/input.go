package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	byteOrderMark = "\ufeff"
	// maxTextFileBytes has room for a bundle of every public certificate authority.
	maxTextFileBytes = 4 << 20
)

var errNoTerminal = errors.New("there is no terminal to ask on")

// askToProceed returns nil if the user types yes.
func askToProceed(question string) error {
	if !isTerminal(os.Stdin) {
		return fmt.Errorf("nothing was changed: %w, and no --yes. %s", errNoTerminal, question)
	}
	fmt.Fprintf(os.Stderr, "%s Type yes: ", printable(question))
	answer := bufio.NewScanner(os.Stdin)
	if !answer.Scan() || !strings.EqualFold(strings.TrimSpace(answer.Text()), "yes") {
		return errors.New("nothing was changed")
	}
	return nil
}

// askPassword reads from the controlling terminal, with no echo, which leaves standard input to carry records.
func askPassword(prompt string) (string, error) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", errNoTerminal
	}
	fd := int(terminal.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", errors.Join(err, terminal.Close())
	}
	// To die of a signal here would leave the terminal with no echo.
	ctx, stop := untilSignal(context.Background())
	defer stop()
	fmt.Fprintf(os.Stderr, "%s: ", printable(prompt))
	defer fmt.Fprintln(os.Stderr)
	var password []byte
	read := make(chan error, 1)
	go func() { // ends with the line, or else with the process
		var err error
		password, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case err := <-read:
		return string(password), errors.Join(err, terminal.Close())
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), term.Restore(fd, before))
	}
}

// readPasswordFile takes a file of one line. Spaces are part of a password, and the line's end is not.
func readPasswordFile(path string) (string, error) {
	text, err := readTextFile(path)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("%s must hold one line, the password", path)
	}
	return password, nil
}

// readTextFile returns a small file of UTF-8, without its byte-order mark.
func readTextFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxTextFileBytes+1))
	switch err = errors.Join(err, file.Close()); {
	case err != nil:
		return nil, err
	case len(text) > maxTextFileBytes:
		return nil, fmt.Errorf("%s is larger than %s", path, size(maxTextFileBytes))
	case !utf8.Valid(text):
		return nil, fmt.Errorf("%s is not text in UTF-8", path)
	}
	return bytes.TrimPrefix(text, []byte(byteOrderMark)), nil
}

// untilSignal ends a context at SIGINT or SIGTERM. A second signal ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
