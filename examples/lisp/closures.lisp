; A closure keeps what it mentions and nothing else: these 1,000 counters were made beside 80 MB.

(define (counter step)
  (let ((scratch (make-vector 10000)) (total 0))
    (lambda () (set! total (+ total step)))))

(define (counters count list)
  (if (< 0 count) (counters (- count 1) (cons (counter count) list)) list))

(define (sum list total)
  (if list (sum (cdr list) (+ total ((car list)))) total))

(define all (counters 1000 ()))
(print (sum all 0))
(collect)
(print (sum all 0))
