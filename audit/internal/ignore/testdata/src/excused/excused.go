package excused

func f(...any) any {
	f() //belay:ignore calls on its own line
	f() // want "call"

	//belay:ignore calls on the line above
	f()
	f() // want "call"

	//belay:ignore other,calls among several rules
	//belay:ignore other and among other comments,
	// which may go on.
	f()

	if f() != nil { //belay:ignore calls after a brace
		f() // want "call"
	}

	//belay:ignore calls too far away

	f() // want "call"
	f() //belay:ignore other another rule // want "call"
	f() //belay:ignore calls // want "call"
	f() // belay:ignore calls with a space // want "call"
	return nil
}
