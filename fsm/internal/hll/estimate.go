package hll

import "math"

// Estimate is the number of distinct elements, by the estimator in Otmar Ertl's "New cardinality estimation
// algorithms for HyperLogLog sketches". Each product is rounded by a conversion before it is added, which keeps
// a CPU with fused multiply-add from giving another result.
func (r *Registers) Estimate() int64 {
	const size, alpha = float64(registerCount), 0.5 / math.Ln2
	// Neighbours are often equal, and counting them apart saves waiting for the last count's store.
	var even, odd [256]int32
	for i := 0; i < registerCount; i += 2 {
		even[r[i]]++
		odd[r[i+1]]++
	}
	withRank := func(rank int) float64 { return float64(even[rank] + odd[rank]) }

	sum := float64(size * tau(float64((size-withRank(maxRank))/size)))
	for rank := maxRank - 1; rank > 0; rank-- {
		sum = float64((sum + withRank(rank)) * 0.5)
	}
	sum += float64(size * sigma(float64(withRank(0)/size)))
	if estimate := math.Round(alpha * size * size / sum); estimate < 1<<63 {
		return int64(estimate)
	}
	return math.MaxInt64 // only for forged registers
}

// sigma corrects for the share of registers that are zero.
func sigma(share float64) float64 {
	if share == 1 {
		return math.Inf(1)
	}
	for sum, weight := share, 1.0; ; weight += weight {
		share = float64(share * share)
		next := sum + float64(share*weight)
		if next == sum {
			return sum
		}
		sum = next
	}
}

// tau corrects for the registers that are full, given the share of the others.
func tau(share float64) float64 {
	if share == 0 || share == 1 {
		return 0
	}
	for sum, weight := 1-share, 0.5; ; weight *= 0.5 {
		share = math.Sqrt(share)
		next := sum - float64(float64((1-share)*(1-share))*weight)
		if next == sum {
			return sum / 3
		}
		sum = next
	}
}
