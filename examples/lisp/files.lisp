; Opens 500 files and closes none. Try it after `ulimit -n 32`.

(define kept (open "/etc/passwd"))

(define (churn count)
  (if (< 0 count) (begin (read-line (open "/etc/passwd")) (churn (- count 1)))))

(churn 500)
(print (if (read-line kept) 'still-open 'closed))
