// Bench measures sinkguard against what one would use without it, and prints a
// Markdown table. Run it from a checkout, on Linux:
//
//	go run ./bench
//
// docs/performance.md has the method and the latest figures.
package main
