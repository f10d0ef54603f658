package faulty

//belay:ignore calls a reason
//belay:ignore calls, other a reason
//belay:ignore panic,hang,leak,spin,silent,race,unclosed these are for belay inject
// belay:ignore comments are described elsewhere.
//belay:ignored

//belay:ignore // want "names no rule"

//belay:ignore calls // want "gives no reason"

//belay:ignore calls,typo a reason // want `unknown rule "typo"`

// belay:ignore calls a reason // want "a plain comment"

//	belay:ignore calls a reason // want "a plain comment"

/*belay:ignore calls a reason*/ // want "a plain comment"

/* belay:ignore calls */ // want "a plain comment"

/* belay:ignore comments are described elsewhere. */
