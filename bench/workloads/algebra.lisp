;; Keeps a table of symbolic expressions, and differentiates random ones into new entries.
;; usage: ecl --norc --shell algebra.lisp SCALE
(defun expression (depth seed)
  (if (zerop depth)
      (if (evenp seed) 'x (float seed 1d0))
      (list (if (evenp (+ depth seed)) '+ '*)
            (expression (1- depth) (+ seed 1)) (expression (1- depth) (* seed 3)))))

(defun derivative (form)
  (cond ((atom form) (if (eq form 'x) 1 0))
        ((eq (first form) '+) (cons '+ (mapcar #'derivative (rest form))))
        (t `(+ (* ,(derivative (second form)) ,(third form))
               (* ,(second form) ,(derivative (third form)))))))

(defun serve (size requests)
  (let ((table (make-array size))
        (shapes (coerce (loop for seed below 16 collect (expression 5 seed)) 'vector)))
    (dotimes (number size) (setf (aref table number) (copy-tree (aref shapes (mod number 16)))))
    (loop for request below requests
          for random = 1 then (mod (* random 48271) 2147483647)
          for number = (mod random size)
          for form = (subst 'y 'z (copy-tree (aref table number)))
          when (zerop (mod request 4)) do (setf (aref table number) form)
          sum (length (copy-tree (if (zerop (mod request 16)) (derivative form) form))))))

(let ((scale (parse-integer (car (last (ext:command-args))))))
  (format t "checksum ~a~%" (serve (* scale 1500) (* scale 2500))))
