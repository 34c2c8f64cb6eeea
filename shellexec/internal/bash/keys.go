//go:build unix

package bash

import (
	"cmp"
	"maps"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// tableOrder lists keys, given oldest first, as bash walks a hash table that
// began with so many buckets: bucket by bucket, and in each the newest first.
// A table with two keys to a bucket grows fourfold, and is filled anew in that order.
func tableOrder(keys []string, buckets int) []string {
	walk := func(keys []string) {
		slices.Reverse(keys)
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(bucket(a, buckets), bucket(b, buckets)) })
	}
	keys = slices.Clone(keys)
	for ; len(keys) > 2*buckets; buckets *= 4 {
		walk(keys[:2*buckets])
	}
	walk(keys)
	return keys
}

// bucket hashes with FNV-1, over the signed bytes of x86-64.
func bucket(key string, buckets int) uint32 {
	hash := uint32(2166136261)
	for _, b := range []byte(key) {
		hash = hash*16777619 ^ uint32(int8(b))
	}
	return hash % uint32(buckets)
}

// A keyLog tells when each key came into an associative array, which the library
// does not record.
type keyLog struct {
	array string
	depth int // of the function that the array is local to, or 0
	ages  map[string]int
	clock int
}

func (l *keyLog) add(key string) {
	if _, ok := l.ages[key]; !ok {
		l.clock++
		l.ages[key] = l.clock
	}
}

// follow brings the log up to date with the array's elements.
func (l *keyLog) follow(elems map[string]string) {
	if len(l.ages) > len(elems) {
		maps.DeleteFunc(l.ages, func(key string, _ int) bool { _, ok := elems[key]; return !ok })
	}
	for key := range elems {
		if len(l.ages) >= len(elems) {
			break
		}
		l.add(key)
	}
}

func cloneKeyLogs(logs []keyLog) []keyLog {
	logs = slices.Clone(logs)
	for i := range logs {
		logs[i].ages = maps.Clone(logs[i].ages)
	}
	return logs
}

// keyLog returns the log of the array that name stands for here, or nil.
func (sh *shell) keyLog(name string) *keyLog {
	name, v := sh.lookup(name)
	for i := len(sh.keyLogs) - 1; i >= 0 && v.Kind == expand.Associative; i-- {
		if sh.keyLogs[i].array == name {
			return &sh.keyLogs[i]
		}
	}
	return nil
}

// startKeyLog follows the declaration of an associative array.
func (sh *shell) startKeyLog(name string) {
	depth := 0
	if sh.vars.Get(name).Local {
		depth = len(sh.frames)
	}
	if log := sh.keyLog(name); log == nil || log.depth != depth {
		sh.keyLogs = append(sh.keyLogs, keyLog{array: name, depth: depth, ages: map[string]int{}})
	}
}

// followKeys runs after each statement, since arithmetic and expansions add keys too.
func (sh *shell) followKeys() {
	sh.keyLogs = slices.DeleteFunc(sh.keyLogs, func(l keyLog) bool { return l.depth > len(sh.frames) })
	for _, l := range sh.keyLogs {
		if log := sh.keyLog(l.array); log != nil {
			log.follow(sh.vars.Get(log.array).Map)
		}
	}
}

// logKeys records the order of name=([a]=1 [b]=2) or name=(a 1 b 2), once it is
// expanded and assigned.
func (sh *shell) logKeys(as *syntax.Assign) {
	if as.Array == nil {
		return
	}
	log := sh.keyLog(as.Name.Value)
	if log == nil {
		return
	}
	if !as.Append {
		clear(log.ages)
	}
	for i, elem := range as.Array.Elems {
		if elem.Index != nil {
			log.add(sh.arithmeticText(elem.Index, ""))
		} else if i%2 == 0 {
			log.add(sh.literal(elem.Value))
		}
	}
}

// keys lists the keys of an associative array in bash's order.
func (sh *shell) keys(name string) []string {
	_, v := sh.lookup(name)
	keys := slices.Sorted(maps.Keys(v.Map))
	if log := sh.keyLog(name); log != nil {
		log.follow(v.Map)
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(log.ages[a], log.ages[b]) })
	}
	return tableOrder(keys, 1024)
}
