;; Serves requests from a table of records, and replaces one record for every eight requests.
;; usage: guile catalogue.scm SCALE
(use-modules (srfi srfi-1) (srfi srfi-9))

(define-record-type item (make-item name tags prices) item?
  (name item-name) (tags item-tags) (prices item-prices))

(define (new-item number version)
  (make-item (string-append "item-" (number->string number))
             (map (lambda (tag) (cons tag (number->string (+ tag version)))) (iota 3))
             (list-tabulate 4 (lambda (month) (* 1.5 (+ month number))))))

(define (describe item)
  (string-join (cons* (item-name item)
                      (number->string (inexact->exact (round (reduce + 0 (item-prices item)))))
                      (map cdr (sort (item-tags item) (lambda (a b) (> (car a) (car b))))))))

(define (serve size requests)
  (let ((table (make-hash-table)))
    (do ((number 0 (+ number 1))) ((= number size))
      (hashv-set! table number (new-item number 0)))
    (let next ((request 0) (random 1) (sum 0))
      (if (= request requests)
          sum
          (let ((number (modulo random size)))
            (when (zero? (modulo request 8)) (hashv-set! table number (new-item number request)))
            (next (+ request 1) (modulo (* random 48271) 2147483647)
                  (+ sum (string-length (describe (hashv-ref table number))))))))))

(let ((scale (string->number (cadr (command-line)))))
  (simple-format #t "checksum ~a\n" (serve (* scale 4500) (* scale 12000))))
