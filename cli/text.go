package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// printable escapes whatever a terminal would obey instead of showing, line breaks included.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// A printer writes lines that may quote a disk or a peer, and keeps the first error.
type printer struct {
	out io.Writer
	err error
}

func (p *printer) linef(format string, args ...any) { p.write(printable(fmt.Sprintf(format, args...))) }

func (p *printer) json(value any) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	p.err = cmp.Or(p.err, err)
	p.write(string(printableJSON(encoded)))
}

// printableJSON escapes what encoding/json lets through and a terminal may obey.
func printableJSON(encoded []byte) []byte {
	const firstToCheck = 0x7f
	plain := slices.IndexFunc(encoded, func(b byte) bool { return b >= firstToCheck })
	if plain < 0 {
		return encoded
	}
	out := slices.Clone(encoded[:plain])
	for _, r := range string(encoded[plain:]) {
		if r == '\n' || strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// section is a table after a blank line, or nothing if there are no rows.
func (p *printer) section(header []string, rows [][]any) {
	if len(rows) > 0 {
		p.write("")
		p.table(header, rows)
	}
}

// table lines up rows under a header, which may be nil. A row's cells are printed as by fmt.Sprint.
func (p *printer) table(header []string, rows [][]any) {
	var text strings.Builder
	if header != nil {
		text.WriteString(strings.Join(header, "\t") + "\n")
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell))
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(columns, text.String())
	p.err = cmp.Or(p.err, err, columns.Flush())
	for line := range strings.Lines(aligned.String()) {
		p.write(strings.TrimRight(line, " \n"))
	}
}

func (p *printer) write(line string) {
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.out, line)
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func count(n int, one, many string) string { return fmt.Sprintf("%d %s", n, either(n == 1, one, many)) }

func partitionName(topic string, index int32) string { return fmt.Sprintf("%s-%d", topic, index) }

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// someOf keeps a list of thousands to one line.
func someOf(names []string) string {
	const shown = 4
	if len(names) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// orDash stands a dash in for what is not known.
func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func sizeOrDash(bytes *int64) string {
	if bytes == nil {
		return "-"
	}
	return size(*bytes)
}

// notef tells the user something that is no part of a command's output.
func notef(format string, args ...any) { (&printer{out: os.Stderr}).linef(format, args...) }

// showProgress notes a line now and then, until stop.
func showProgress(line func() string) (stop func()) {
	done := make(chan struct{})
	var shower sync.WaitGroup
	shower.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressInterval):
				notef("%s", line())
			}
		}
	})
	return func() {
		close(done)
		shower.Wait()
	}
}
