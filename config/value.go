package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A value is a setting's type and range, bound to the field that it fills.
type value struct {
	accepts string // the type and range in words
	kind    Type
	millis  int64    // in its unit, if it is a time
	words   []string // those that it takes, if their case matters to it
	// store parses text into the field, and returns it as Kafka would print it.
	store func(text string) (string, error)
}

// set stores text as the value of the setting called name.
func (v value) set(name, text string) (string, error) {
	canonical, err := v.store(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("%w %s = %q: %w", ErrInvalid, name, text, err)
	}
	return canonical, nil
}

// setStored is set for a value that a client gives and the catalog keeps.
func (v value) setStored(name, text string) (string, error) {
	if len(text) > maxStoredValue {
		return "", fmt.Errorf("%w %s: its value is longer than %d bytes", ErrInvalid, name, maxStoredValue)
	}
	return v.set(name, text)
}

func (v value) as(kind Type) value {
	v.kind = kind
	return v
}

func (v value) among(words ...string) value {
	v.words = words
	return v
}

// scalar makes a value whose only complaint is to say what it accepts.
func scalar(accepts string, store func(text string) (string, bool)) value {
	return value{accepts: accepts, kind: TypeString, store: func(text string) (string, error) {
		if canonical, ok := store(text); ok {
			return canonical, nil
		}
		return "", errors.New("want " + accepts)
	}}
}

func number(lowest, highest int64, store func(int64)) value {
	kind := TypeInt
	if highest > math.MaxInt32 {
		kind = TypeLong
	} else if highest == math.MaxInt16 {
		kind = TypeShort
	}
	accepts := fmt.Sprintf("an integer from %d to %d", lowest, highest)
	if lowest == math.MinInt64 {
		accepts = "an integer"
	} else if highest == math.MaxInt64 {
		accepts = fmt.Sprintf("an integer from %d up", lowest)
	}
	return scalar(accepts, func(text string) (string, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < lowest || n > highest {
			return "", false
		}
		store(n)
		return strconv.FormatInt(n, 10), true
	}).as(kind)
}

func integer[T int16 | int32 | int64](field *T, lowest, highest T) value {
	return number(int64(lowest), int64(highest), func(n int64) { *field = T(n) })
}

// duration reads a count of units.
func duration(field *time.Duration, unit time.Duration, lowest, highest int64) value {
	v := number(lowest, highest, func(n int64) {
		if n > int64(math.MaxInt64/unit) {
			*field = math.MaxInt64
		} else {
			*field = time.Duration(n) * unit
		}
	})
	v.millis = unit.Milliseconds()
	return v
}

func boolean(field *bool) value {
	return scalar("true or false", func(text string) (string, bool) {
		text = strings.ToLower(text)
		*field = text == "true"
		return text, *field || text == "false"
	}).as(TypeBoolean)
}

// either reads one of two words.
func either(field *bool, off, on string) value {
	return scalar(off+" or "+on, func(text string) (string, bool) {
		*field = text == on
		return text, *field || text == off
	}).among(off, on)
}

// only accepts the one value that describes what kedge does anyway.
func only(supported, reason string) value {
	return value{accepts: fmt.Sprintf("only %q", supported), store: func(text string) (string, error) {
		if !strings.EqualFold(text, supported) {
			return "", errors.New(reason)
		}
		return supported, nil
	}}
}

// list reads comma-separated items.
func list(accepts string, store func(items []string) error) value {
	return value{accepts: "a list of " + accepts, kind: TypeList, store: func(text string) (string, error) {
		items := splitList(text)
		if slices.Contains(items, "") {
			return "", errors.New("an item is empty")
		}
		return strings.Join(slices.Compact(slices.Clone(items)), ","), store(items)
	}}
}

func splitList(text string) (items []string) {
	if text != "" {
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

func directories(field *[]string) value {
	return list("paths", func(dirs []string) error {
		if len(dirs) == 0 {
			return errors.New("want at least one directory")
		}
		seen := make(map[string]bool)
		for _, dir := range dirs {
			if seen[filepath.Clean(dir)] {
				return fmt.Errorf("%q is listed twice", dir)
			}
			seen[filepath.Clean(dir)] = true
		}
		*field = dirs
		return nil
	})
}

func filePath(field *string) value {
	return scalar("a path", func(path string) (string, bool) {
		*field = path
		return path, true
	})
}

func oneOf(field *string, words ...string) value {
	return scalar("one of "+strings.Join(words, ", "), func(text string) (string, bool) {
		*field = text
		return text, slices.Contains(words, text)
	}).among(words...)
}

func ratio(field *float64) value {
	return scalar("a number from 0 to 1", func(text string) (string, bool) {
		var err error
		*field, err = strconv.ParseFloat(text, 64)
		if text = strconv.FormatFloat(*field, 'f', -1, 64); !strings.Contains(text, ".") {
			text += ".0"
		}
		return text, err == nil && *field >= 0 && *field <= 1
	}).as(TypeDouble)
}

// rate reads bytes per second, which Kafka writes as a floating-point number.
func rate(field *int64) value {
	return scalar("a number from 1 up", func(text string) (string, bool) {
		f, err := strconv.ParseFloat(text, 64)
		*field = int64(min(f, 1<<62))
		return text, err == nil && f >= 1
	}).as(TypeDouble)
}
