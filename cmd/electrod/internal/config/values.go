package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/docker/go-units"

	"electrod/internal/chain"
	"electrod/internal/size"
)

// value is a setting as it was given.
type value struct {
	text string
	dir  string // that a relative path starts from; "" for the working directory

	// The rest describe a value in the file that is not a string.
	unquoted string // a number, date or boolean as it was written, with any # that touches its end
	isList   bool   // text then has commas between the items
}

// parser stores a value in its field.
type parser func(value) error

func into[T any](field *T, parse func(string) (T, error)) parser {
	return func(v value) (err error) {
		*field, err = parse(v.text)
		return err
	}
}

func trimmed(p parser) parser {
	return func(v value) error {
		v.text = strings.TrimSpace(v.text)
		return p(v)
	}
}

// asWritten is for a setting that holds text, where TOML's reading of 1e5 as 100000 is not what was meant.
func asWritten(p parser) parser {
	return func(v value) error {
		if v.isList {
			return errors.New(`this takes text, not a list; put it in quotes: key = "value"`)
		}
		if strings.HasSuffix(v.unquoted, "#") {
			return errors.New(`outside quotes a # starts a comment; put the value in quotes: key = "value"`)
		}
		v.text = cmp.Or(v.unquoted, v.text)
		return p(v)
	}
}

// optional leaves the field alone if the value is empty.
func optional(p parser) parser {
	return func(v value) error {
		if v.text == "" {
			return nil
		}
		return p(v)
	}
}

func verbatim(field *string) parser {
	return asWritten(into(field, func(text string) (string, error) { return text, nil }))
}

func oneOf[T ~string](field *T, choices ...T) parser {
	return trimmed(into(field, func(text string) (T, error) {
		var names []string
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
			names = append(names, string(choice))
		}
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
	}))
}

// meansOff knows the ways in which people write that.
func meansOff(text string) bool {
	return slices.Contains([]string{"off", "0", "false", "no", "none"}, strings.ToLower(text))
}

// offOr is oneOf with "off" as a further choice.
func offOr[T ~string](field *T, others ...T) parser {
	parse := oneOf(field, append([]T{"off"}, others...)...)
	return trimmed(func(v value) error {
		if meansOff(v.text) {
			v.text = "off"
		}
		return parse(v)
	})
}

func boolean(text string) (bool, error) {
	on := slices.Contains([]string{"on", "1", "true", "yes"}, strings.ToLower(text))
	if !on && !meansOff(text) {
		return false, fmt.Errorf("%q is not true or false", text)
	}
	return on, nil
}

func path(field *string) parser {
	return asWritten(trimmed(func(v value) error {
		*field = v.text
		if v.text == "~" || strings.HasPrefix(v.text, "~/") {
			home, err := os.UserHomeDir()
			*field = filepath.Join(home, v.text[1:])
			return err
		}
		if v.text != "" && !filepath.IsAbs(v.text) {
			*field = filepath.Join(v.dir, v.text)
		}
		return nil
	}))
}

// sizeValue takes every unit as a power of 1024, as Docker does.
func sizeValue(field *size.Bytes, least size.Bytes) parser {
	return trimmed(into(field, func(text string) (size.Bytes, error) {
		n, err := units.RAMInBytes(text)
		if err != nil {
			return 0, fmt.Errorf(`%q is not a size such as "512MiB" or "2GB"`, text)
		}
		amount := size.Bytes(n)
		if amount < least {
			const cure = `give a size with its unit, such as "512MiB"`
			return 0, fmt.Errorf("%q is %s and the least is %s; %s", text, amount, least, cure)
		}
		return amount, nil
	}))
}

// sizeOrOff gives 0 for "off".
func sizeOrOff(field *size.Bytes, least size.Bytes) parser {
	parseSize := sizeValue(field, least)
	return trimmed(func(v value) error {
		if meansOff(v.text) {
			*field = 0
			return nil
		}
		return parseSize(v)
	})
}

func count(field *int, least int) parser {
	return trimmed(into(field, func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d", text, least)
		}
		return int(n), nil
	}))
}

func positiveNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number above 0, such as 0.5", text)
	}
	return n, nil
}

// duration takes a bare number as seconds.
func duration(field *time.Duration) parser {
	return trimmed(into(field, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil {
			d, err = time.ParseDuration(text + "s")
		}
		if err != nil || d <= 0 {
			return 0, fmt.Errorf(`%q is not a time such as "30s" or "10m"`, text)
		}
		return d, nil
	}))
}

// durationOrOff gives 0 for "off".
func durationOrOff(field *time.Duration) parser {
	parseDuration := duration(field)
	return trimmed(func(v value) error {
		if meansOff(v.text) {
			*field = 0
			return nil
		}
		return parseDuration(v)
	})
}

func satoshis(text string) (chain.Amount, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > btcutil.MaxSatoshi {
		return 0, fmt.Errorf("%q is not a whole number of satoshis, such as 10000", text)
	}
	return chain.Amount(n), nil
}

func logLevel(text string) (level slog.Level, err error) {
	name := strings.Replace(strings.ToLower(text), "warning", "warn", 1)
	if err := level.UnmarshalText([]byte(name)); err != nil {
		return 0, fmt.Errorf("%q is not one of debug, info, warn, error", text)
	}
	return level, nil
}
