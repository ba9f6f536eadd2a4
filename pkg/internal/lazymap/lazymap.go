// Package lazymap fills maps that most clusters never need, and that a large fleet would otherwise have thousands of.
package lazymap

// Put makes the map at its first entry.
func Put[K comparable, V any](into *map[K]V, key K, value V) {
	if *into == nil {
		*into = map[K]V{}
	}
	(*into)[key] = value
}
