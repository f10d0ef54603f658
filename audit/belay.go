package audit

// misuse holds the rules for mistakes in the use of Belay itself.
var misuse = []rule{}

// starvation holds the rules for work that starves other work.
var starvation = []rule{}
