// Answers each line of input with itself, after a trip through blocks that only Go points to.
package main

// #include <stdlib.h>
// #include <unistd.h>
import "C"

import (
	"bufio"
	"os"
	"runtime"
	"unsafe"
)

var recent = make([]*C.char, 50)

func main() {
	input := bufio.NewScanner(os.Stdin)
	for count := 0; input.Scan(); count++ {
		slot := &recent[count%len(recent)]
		done := make(chan C.int)
		go func(line string) {
			C.free(unsafe.Pointer(*slot))
			*slot = C.CString(line)
			done <- C.usleep(10)
		}(input.Text())
		<-done
		os.Stdout.WriteString(C.GoString(*slot) + "\n")
		if count%100 == 0 {
			runtime.GC()
		}
	}
}
