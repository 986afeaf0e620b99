package number

import (
	"math"
	"math/bits"
)

const lowestScale, scaleStep = -348, 8

// scales holds the first 64 bits, rounded, of every eighth power of ten from the lowest scale on.
var scales = [...]uint64{
	0xfa8fd5a0081c0288, 0xbaaee17fa23ebf76, 0x8b16fb203055ac76, 0xcf42894a5dce35ea, 0x9a6bb0aa55653b2d, 0xe61acf033d1a45df,
	0xab70fe17c79ac6ca, 0xff77b1fcbebcdc4f, 0xbe5691ef416bd60c, 0x8dd01fad907ffc3c, 0xd3515c2831559a83, 0x9d71ac8fada6c9b5,
	0xea9c227723ee8bcb, 0xaecc49914078536d, 0x823c12795db6ce57, 0xc21094364dfb5637, 0x9096ea6f3848984f, 0xd77485cb25823ac7,
	0xa086cfcd97bf97f4, 0xef340a98172aace5, 0xb23867fb2a35b28e, 0x84c8d4dfd2c63f3b, 0xc5dd44271ad3cdba, 0x936b9fcebb25c996,
	0xdbac6c247d62a584, 0xa3ab66580d5fdaf6, 0xf3e2f893dec3f126, 0xb5b5ada8aaff80b8, 0x87625f056c7c4a8b, 0xc9bcff6034c13053,
	0x964e858c91ba2655, 0xdff9772470297ebd, 0xa6dfbd9fb8e5b88f, 0xf8a95fcf88747d94, 0xb94470938fa89bcf, 0x8a08f0f8bf0f156b,
	0xcdb02555653131b6, 0x993fe2c6d07b7fac, 0xe45c10c42a2b3b06, 0xaa242499697392d3, 0xfd87b5f28300ca0e, 0xbce5086492111aeb,
	0x8cbccc096f5088cc, 0xd1b71758e219652c, 0x9c40000000000000, 0xe8d4a51000000000, 0xad78ebc5ac620000, 0x813f3978f8940984,
	0xc097ce7bc90715b3, 0x8f7e32ce7bea5c70, 0xd5d238a4abe98068, 0x9f4f2726179a2245, 0xed63a231d4c4fb27, 0xb0de65388cc8ada8,
	0x83c7088e1aab65db, 0xc45d1df942711d9a, 0x924d692ca61be758, 0xda01ee641a708dea, 0xa26da3999aef774a, 0xf209787bb47d6b85,
	0xb454e4a179dd1877, 0x865b86925b9bc5c2, 0xc83553c5c8965d3d, 0x952ab45cfa97a0b3, 0xde469fbd99a05fe3, 0xa59bc234db398c25,
	0xf6c69a72a3989f5c, 0xb7dcbf5354e9bece, 0x88fcf317f22241e2, 0xcc20ce9bd35c78a5, 0x98165af37b2153df, 0xe2a0b5dc971f303a,
	0xa8d9d1535ce3b396, 0xfb9b7cd9a4a7443c, 0xbb764c4ca7a44410, 0x8bab8eefb6409c1a, 0xd01fef10a657842c, 0x9b10a4e5e9913129,
	0xe7109bfba19c0c9d, 0xac2820d9623bf429, 0x80444b5e7aa7cf85, 0xbf21e44003acdd2d, 0x8e679c2f5e44ff8f, 0xd433179d9c8cb841,
	0x9e19db92b4e31ba9, 0xeb96bf6ebadf77d9, 0xaf87023b9bf0ee6b,
}

// scaleFor picks the power of ten that leaves 32 to 60 bits behind the point of a 64-bit number times 2^exponent.
// Where two would do, it is the one that Redis picks.
func scaleFor(exponent int) (power int, point uint) {
	guess := int(-float64(exponent+len(scales)) * (math.Ln2 / math.Ln10))
	for power = guess - (guess-lowestScale)%scaleStep; ; {
		switch behind := -exponent - int(math.Floor(float64(power)*(math.Ln10/math.Ln2))) - 1; {
		case behind > 60:
			power += scaleStep
		case behind < 32:
			power -= scaleStep
		default:
			return power, uint(behind)
		}
	}
}

// grisu2 gives digits * 10^power, which reads back as a finite positive n, by Florian Loitsch's Grisu2.
// For about one number in a thousand these are not the fewest digits or not the closest, but they are Redis's.
func grisu2(n float64) (digits uint64, power int) {
	const leadingBit = 1 << 52
	raw := math.Float64bits(n)
	mantissa, exponent := raw%leadingBit, max(int(raw/leadingBit), 1)-1075
	if raw >= leadingBit {
		mantissa += leadingBit
	}
	// What lies between low and high reads back as n. They count quarters of its last place.
	low, high := 4*mantissa-2, 4*mantissa+2
	if mantissa == leadingBit {
		low++
	}
	shift := bits.LeadingZeros64(high)
	scale, point := scaleFor(exponent - 2 - shift)
	scaled := func(quarters uint64) uint64 {
		kept, dropped := bits.Mul64(quarters<<shift, scales[(scale-lowestScale)/scaleStep])
		return kept + dropped>>63
	}
	// Both ends move inward by what the scaling may have got wrong. The digits are those of the top, cut short.
	top := scaled(high) - 1
	width, distance := top-(scaled(low)+1), top-scaled(4*mantissa)

	one := uint64(1) << point
	digits, power = top/one, -scale
	cut, unit := top%one, one
	if cut <= width {
		for digits >= 10 && digits%10*unit <= width-cut {
			digits, power, cut, unit = digits/10, power+1, cut+digits%10*unit, unit*10
		}
	} else {
		for cut >= width {
			cut, width, distance = cut*10, width*10, distance*10
			digits, power, cut = digits*10+cut>>point, power-1, cut&(one-1)
		}
	}
	for cut < distance && width-cut >= unit && (cut+unit < distance || distance-cut > cut+unit-distance) {
		digits, cut = digits-1, cut+unit
	}
	return digits, power
}
