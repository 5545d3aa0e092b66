; Symbols that nothing mentions leave the intern table, and the others stay the same.

(define kept (numbered-symbol 7))

(define (churn count)
  (if (< 0 count) (begin (numbered-symbol count) (churn (- count 1)))))

(churn 100000)
(collect)
(print (if (= kept (numbered-symbol 7)) 'same 'different))
(print (if (< (symbol-count) 100) 'forgotten (symbol-count)))
