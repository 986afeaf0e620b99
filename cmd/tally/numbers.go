package main

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

var (
	sizeForm = regexp.MustCompile(`(?i)^(\d+|\d*\.\d+) ?(b|[kmgtpe]i?b?)?$`)
	// In much of the world, 1.500 is fifteen hundred.
	thousandsForm = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	octalForm     = regexp.MustCompile(`^[+-]?0[\d_]`)
)

// A byteSize is the value of every flag that takes a size. It refuses what could be read in two ways.
type byteSize uint64

func (b *byteSize) UnmarshalText(text []byte) error {
	given := strings.TrimSpace(string(text))
	parts := sizeForm.FindStringSubmatch(given)
	switch {
	case strings.Contains(given, ","):
		return fmt.Errorf("%q has a comma, which can mean a fraction or thousands; write a size such as 1.5GB or 1500MB", given)
	case parts == nil:
		return fmt.Errorf("%q is not a size such as 512MiB", given)
	}
	number, unit := parts[1], strings.ToLower(parts[2])
	size, err := humanize.ParseBytes(given)
	switch {
	case err != nil || size > math.MaxInt64:
		return fmt.Errorf("%q is too large a size", given)
	case strings.Contains(number, ".") && (unit == "" || unit == "b"):
		return fmt.Errorf("%q is a fraction of bytes; give a unit, as in 0.5GiB", given)
	case thousandsForm.MatchString(number):
		return fmt.Errorf("the point in %q can mean a fraction or thousands; write a size such as 1.5GB or 1500MB", given)
	case size == 0 && strings.Trim(number, "0.") != "":
		return fmt.Errorf("%q is less than a byte; to turn the limit off, write 0", given)
	}
	*b = byteSize(size)
	return nil
}

// withoutOctal makes flags of that kind refuse a leading zero, by which kong would read 010 as 8.
func withoutOctal[Integer int | uint16]() kong.Option {
	kind := reflect.TypeFor[Integer]()
	decoder := kong.NewRegistry().RegisterDefaults().ForType(kind)
	return kong.TypeMapper(kind, kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		if given := ctx.Scan.Peek().String(); octalForm.MatchString(given) {
			return fmt.Errorf("%q can be decimal or octal; write it without the leading zero", given)
		}
		return decoder.Decode(ctx, target)
	}))
}
